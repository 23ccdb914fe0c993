/* Detached tasks, whose events are fulfilled by their descendants, their creator or a thread outside every team. */
#include "random.h"
#include <pthread.h>

enum Fulfiller { ITSELF, CREATOR, OUTSIDER, GRANDCHILD, CHILD };

typedef struct {
  int has_run, is_fulfilled, children_ended;
} Family;

static int outsiders_pipe[2];

static void *fulfil_piped_events(void *unused) {
  omp_event_handle_t event;
  while (read(outsiders_pipe[0], &event, sizeof event) == sizeof event) omp_fulfill_event(event);
  return unused;
}

void start_outsider(void) {
  pthread_t outsider;
  CHECK(!pipe(outsiders_pipe) && !pthread_create(&outsider, NULL, fulfil_piped_events, NULL));
}

static void fulfil(Family *family, omp_event_handle_t event, enum Fulfiller fulfiller) {
  ADD(family->is_fulfilled, 1);
  if (fulfiller == OUTSIDER) CHECK(write(outsiders_pipe[1], &event, sizeof event) == sizeof event);
  else omp_fulfill_event(event);
}

/* The children end at about the moment at which their parent completes. */
static void make_children(Scope scope, Family *family, int count, omp_event_handle_t event, enum Fulfiller fulfiller) {
  int chosen = choose(scope, "child", count), delay = choose(scope, "delay", 150);
  for (int child = 0; child < count; child++) {
#pragma omp task
    {
      if (child == chosen && fulfiller == GRANDCHILD) {
#pragma omp task
        fulfil(family, event, fulfiller);
      } else if (child == chosen && (fulfiller == CHILD || fulfiller == OUTSIDER)) {
        fulfil(family, event, fulfiller);
      }
      ADD(family->children_ended, 1);
      spin(delay);
    }
  }
}

static void detached_family(Scope scope, enum Fulfiller fulfiller) {
  Family family = {0};
  int children = 1 + choose(scope, "children", 8);
#pragma omp taskgroup
  {
    omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(out : family) shared(family) priority(!choose(scope, "priority", 4))
    {
      if (scope.depth > 0) run_piece(scope);
      make_children(scope, &family, children, event, fulfiller);
      if (fulfiller == ITSELF) fulfil(&family, event, fulfiller);
      ADD(family.has_run, 1);
    }
    if (fulfiller == CREATOR) fulfil(&family, event, fulfiller);
    if (!choose(scope, "successor", 3)) {
#pragma omp task depend(in : family) shared(family)
      EXPECT(GET(family.has_run) && GET(family.is_fulfilled), "a successor starts before the event");
    }
  }
  EXPECT(family.has_run && family.is_fulfilled && family.children_ended == children, "a taskgroup ends too soon");
}

void detached_families(Scope scope) {
  enum Fulfiller fulfiller = choose(scope, "by a child", 2) ? CHILD : choose(scope, "fulfiller", CHILD);
  /* A task that runs at once cannot count on its creator going on. */
  if (omp_in_final() || omp_get_level() == 0) fulfiller = ITSELF;
  /* The races are narrow, so some teams that are small enough to run all at once get many tries. */
  int is_burst = omp_get_num_threads() > 1 && omp_get_num_threads() < 4 && omp_get_level() == 1 && scope.depth > 1;
  int count = is_burst && fulfiller >= GRANDCHILD ? 2000 : 3;
  for (int i = 0; i < count; i++) detached_family(inside(scope, i), fulfiller);
}
