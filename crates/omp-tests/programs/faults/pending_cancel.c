/* Nothing in OpenMP is a cancellation point for `pthread_cancel`, nor is the end of a thread that has used it. */
#include "parts.h"
#include <pthread.h>

static void (*work)(void);

static void *work_and_return(void *has_worked) {
  CHECK(!pthread_cancel(pthread_self()));
  work();
  *(int *)has_worked = 1;
  return has_worked;
}

static void survives(void (*chosen)(void)) {
  pthread_t thread;
  int has_worked = 0;
  void *result;
  work = chosen;
  CHECK(!pthread_create(&thread, NULL, work_and_return, &has_worked) && !pthread_join(thread, &result));
  CHECK(has_worked && result == &has_worked && threads_in_region(4) == 4);
}

static void run_region(void) { CHECK(threads_in_region(4) == 4); }
static void ask(void) { CHECK(omp_get_max_threads() > 0); }
static void pause_workers(void) { run_region(), CHECK(!omp_pause_resource_all(omp_pause_hard)); }

static void display(void) {
  omp_display_env(0);
  omp_display_affinity("%5000n");
}

static void a_first_region(void) { survives(run_region); }
static void a_first_question(void) { survives(ask); }
static void a_pause(void) { survives(pause_workers); }
static void a_display(void) { CHECK(freopen("/dev/null", "w", stderr)), survives(display); }

PARTS(a_first_region, a_first_question, a_pause, a_display)
