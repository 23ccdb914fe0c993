/* A plugin whose constructor and destructor use OpenMP. The loader holds its lock meanwhile, so any other thread that
 * asks the loader for something hangs. loader_host.c loads it. */
#include "parts.h"
#include <pthread.h>

static void nested_teams(void) {
  int members = 0;
  omp_set_max_active_levels(3);
#pragma omp parallel num_threads(3)
#pragma omp parallel num_threads(2)
  ADD(members, threads_in_region(2));
  CHECK(members == 12);
}

static void tasks(void) {
  long chain = 0, sum = 0;
  int arrived = 0;
#pragma omp parallel num_threads(3)
  {
#pragma omp task
    {
      /* So workers make tasks too. */
      meet(&arrived, 3);
      omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(out : chain)
      ADD(chain, 1);
      omp_fulfill_event(event);
#pragma omp task depend(inout : chain) priority(1)
      ADD(chain, 1);
    }
#pragma omp barrier
#pragma omp masked filter(1)
#pragma omp taskloop reduction(+ : sum)
    for (int i = 0; i < 100; i++) sum += i;
  }
  CHECK(chain == 6 && sum == 4950);
}

static void loops_and_routines(void) {
  int next = 0, described = 0;
#pragma omp parallel num_threads(3)
  {
#pragma omp for schedule(dynamic) ordered
    for (int i = 0; i < 3000; i++) {
#pragma omp ordered
      CHECK(next++ == i);
    }
#pragma omp for schedule(nonmonotonic : dynamic)
    for (int i = 0; i < 100000; i++) spin(i < 100 ? 20000 : 0);
    char *text = omp_alloc(64, omp_default_mem_alloc);
#pragma omp critical
    described += omp_capture_affinity(text, 64, "%n %A %H") > 0 && omp_get_num_procs() > 0 && omp_get_wtime() > 0;
    omp_free(text, omp_default_mem_alloc);
  }
  CHECK(described == 3);
}

static void league(void) {
  int teams = 0;
#pragma omp teams num_teams(2) reduction(+ : teams)
  teams += threads_in_region(2) > 0;
  CHECK(teams == 2);
}

static void *use_everything(void *unused) {
  nested_teams(), tasks(), loops_and_routines();
  return unused;
}

static void *ask_a_question(void *unused) {
  CHECK(omp_get_max_threads() > 0 && !omp_in_parallel());
  return unused;
}

/* The calling thread uses no OpenMP, so the first use in the process may come from one of these. */
static void in_new_threads(void *(*run)(void *)) {
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) CHECK(!pthread_create(&threads[i], NULL, run, NULL));
  for (int i = 0; i < 2; i++) CHECK(!pthread_join(threads[i], NULL));
}

static void regions_in_new_threads(void) { in_new_threads(use_everything); }
static void a_routine_in_new_threads(void) { in_new_threads(ask_a_question); }

PARTS(nested_teams, tasks, loops_and_routines, league, regions_in_new_threads, a_routine_in_new_threads)

#ifdef PLUGIN
static void run_chosen_part(const char *variable) {
  char *arguments[] = {"plugin", getenv(variable)};
  if (!arguments[1]) return;
  CHECK(main(2, arguments) == 0);
  puts(variable);
}

__attribute__((constructor)) static void load(void) { run_chosen_part("IN_CONSTRUCTOR"); }
__attribute__((destructor)) static void unload(void) { run_chosen_part("IN_DESTRUCTOR"); }
#endif
