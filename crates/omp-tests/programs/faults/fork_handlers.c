/* Fork handlers may use OpenMP, whether they were registered before or after the runtime's own. */
#include "parts.h"
#include <pthread.h>
#include <sys/wait.h>

typedef void Handler(void);
static Handler *early_prepare, *early_child;

static void run_early_prepare(void) {
  if (early_prepare) early_prepare();
}

static void run_early_child(void) {
  if (early_child) early_child();
}

/* This runs before any library's constructor. */
static void register_early(void) { CHECK(!pthread_atfork(run_early_prepare, NULL, run_early_child)); }
__attribute__((used, section(".preinit_array"))) static Handler *const at_start = register_early;

static void keep_to_one_thread(void) { omp_set_num_threads(1); }
static void end_workers(void) { CHECK(!omp_pause_resource_all(omp_pause_hard)); }
static void run_a_region(void) { CHECK(threads_in_region(12) == 12); }

static void *start_child(void *threads) {
  int status;
  pid_t child = fork();
  if (!child) _exit(omp_get_max_threads() != *(int *)threads || threads_in_region(2) != 2);
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  return NULL;
}

/* Forks on a thread that has a team, and on one that is new to OpenMP. */
static void start_children(int threads) {
  pthread_t stranger;
  CHECK(threads_in_region(3) == 3);
  start_child(&threads);
  CHECK(!pthread_create(&stranger, NULL, start_child, &threads) && !pthread_join(stranger, NULL));
}

static void early_handlers_set_and_pause(void) {
  early_prepare = end_workers, early_child = keep_to_one_thread;
  start_children(1);
}

static void an_early_handler_runs_a_region(void) {
  early_prepare = run_a_region;
  start_children(omp_get_max_threads());
}

static void handlers_set_and_pause(void) {
  CHECK(!pthread_atfork(end_workers, NULL, keep_to_one_thread));
  start_children(1);
}

static void handlers_run_regions(void) {
  CHECK(!pthread_atfork(run_a_region, run_a_region, run_a_region));
  start_children(omp_get_max_threads());
}

PARTS(early_handlers_set_and_pause, an_early_handler_runs_a_region, handlers_set_and_pause, handlers_run_regions)
