/* Regions: nested, cancelled, under thread limits, and one after another with changing sizes. */
#include "random.h"

enum { STEPS = 4 };

static Seed kept;
#pragma omp threadprivate(kept)

static int choose_size(Scope scope) {
  int largest = omp_get_level() > 0 ? LARGEST_INNER_TEAM : LARGEST_TEAM;
  return choose(scope, "small", 3) ? 2 + choose(scope, "size", 2) : 1 + choose(scope, "size", largest);
}

/* Every member calls this first. The primary thread gets the workers that are to be counted off after the region. */
static void enter_team(Scope scope, int wanted, int *inner_workers) {
  EXPECT(omp_get_num_threads() <= wanted, "a team is too large");
  if (omp_get_thread_num() > 0) {
    EXPECT(ADD(*scope.busy_workers, 1) < omp_get_thread_limit(), "more threads are busy than the limit allows");
    jitter();
  } else if (omp_get_level() > 1) {
    *inner_workers = omp_get_num_threads() - 1;
    count_inner_workers(*inner_workers);
  }
}

static void leave_team(Scope scope) {
  if (omp_get_thread_num() > 0) ADD(*scope.busy_workers, -1);
}

void region(Scope scope) {
  Step steps[STEPS] = {0};
  int wanted = choose_size(scope), count = 1 + choose(scope, "steps", STEPS), level = omp_get_level();
  int members = 0, size = 0, inner_workers = 0;
#pragma omp parallel num_threads(wanted) reduction(+ : members)
  {
    enter_team(scope, wanted, &inner_workers);
    EXPECT(omp_get_level() == level + 1, "a region is on the wrong level");
    members++;
#pragma omp masked
    size = omp_get_num_threads();
    for (int step = 0; step < count; step++) run_step(&steps[step], beside(scope, step));
    if (!choose(scope, "tasks at the end", 4)) {
#pragma omp barrier
      if (omp_get_thread_num() == choose(scope, "producer", omp_get_num_threads())) employ_idle_mates(scope);
    }
    leave_team(scope);
  }
  count_inner_workers(-inner_workers);
  EXPECT(members == size, "a region's reduction is wrong");
  for (int step = 0; step < count; step++)
    EXPECT(steps[step].actual == steps[step].expected, "a step's result is wrong");
}

/* How far a cancelled region gets is not defined. But it ends, with no task still running, and its threads go on to
 * serve other regions. Only regions go inside, since the tasks of any other piece might be discarded. */
void cancelled_region(Scope scope) {
  int wanted = choose_size(scope), running = 0, inner_workers = 0;
#pragma omp parallel num_threads(wanted)
  {
    enter_team(scope, wanted, &inner_workers);
    leave_team(scope);
    for (int step = 0; step < STEPS; step++) {
      Scope own = beside(beside(scope, step), omp_get_thread_num());
#pragma omp cancel parallel if (!choose(own, "cancels", 8))
#pragma omp for schedule(dynamic)
      for (int i = 0; i < 10; i++) {
#pragma omp task depend(inout : running) priority(i % 2)
        {
          ADD(running, 1);
          if (i + step == 0 && scope.depth > 1) region(inside(scope, 0));
          jitter();
          ADD(running, -1);
        }
      }
    }
  }
  count_inner_workers(-inner_workers);
  EXPECT(running == 0, "a cancelled region ends while a task runs");
}

/* Threadprivate data lasts from one region to the next of the same size, whatever inner teams did meanwhile. */
static void regions_that_keep_data(Scope scope) {
  int wanted = choose_size(scope), unused = 0;
  for (int round = 0; round < 3; round++) {
#pragma omp parallel num_threads(wanted)
    {
      Seed own = mix(scope.seed, (Seed)omp_get_thread_num());
      enter_team(scope, wanted, &unused);
      EXPECT(round == 0 || kept == own, "threadprivate data is lost");
      kept = own;
      if (omp_get_thread_num() == round) run_piece(inside(scope, round));
      leave_team(scope);
    }
  }
}

static void region_in_a_league(Scope scope) {
  int busy_workers = 0;
  scope.busy_workers = &busy_workers;
  region(scope);
}

static void league(Scope scope) {
  int teams = 0;
  /* Its teams keep workers beside those of the application thread's own team. */
  count_inner_workers(2 * LARGEST_TEAM);
#pragma omp teams num_teams(2) thread_limit(1 + choose(scope, "limit", 5)) reduction(+ : teams)
  region_in_a_league(inside(scope, omp_get_team_num())), teams++;
  count_inner_workers(-2 * LARGEST_TEAM);
  EXPECT(teams == 1 || teams == 2, "a league's reduction is wrong");
}

/* Long enough to break the bound on memory, if finished tasks were kept. */
static void long_relay(Scope scope) {
#pragma omp parallel num_threads(2 + choose(scope, "size", 2))
#pragma omp single
  relay(scope, 100000);
}

void outermost_regions(Scope scope) {
  for (int round = 0; round < 3; round++) {
    Scope own = beside(scope, round);
    int kind = choose(own, "kind", 200);
    if (kind == 0 && uses(RELAYS)) long_relay(own);
    else if (kind < 15 && uses(TEAMS)) league(own);
    else if (kind < 40) regions_that_keep_data(own);
    else if (kind < 60 && uses(SERIAL_TASKS)) run_piece(own);
    else region(own);
  }
}
