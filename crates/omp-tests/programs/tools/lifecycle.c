/* A program with a tool of its own. Threads race into their first call; then the tool ends and the program goes on. */
#include "../check.h"
#include <omp-tools.h>
#include <pthread.h>

int omp_control_tool(int, int, void *);
static int searches, starts, ends, threads, regions, blocks;
static ompt_finalize_tool_t finalize_tool;
static ompt_get_task_memory_t task_memory;
static pthread_barrier_t gate;

static void thread_begin(void) { ADD(threads, 1); }
static void thread_end(void) { ADD(threads, -1); }
static void parallel_begin(void) { ADD(regions, 1); }
static int control(uint64_t command, uint64_t modifier) { return (int)(command + modifier); }

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  finalize_tool = (ompt_finalize_tool_t)lookup("ompt_finalize_tool");
  task_memory = (ompt_get_task_memory_t)lookup("ompt_get_task_memory");
  CHECK(((ompt_get_state_t)lookup("ompt_get_state"))(NULL) == ompt_state_overhead && !lookup("ompt_other"));
  CHECK(omp_get_max_threads() >= 1 && device == omp_get_initial_device() && data);
  CHECK(set(ompt_callback_target, thread_begin) == ompt_set_never && set(99, thread_begin) == ompt_set_error);
  set(ompt_callback_thread_begin, thread_begin), set(ompt_callback_thread_end, thread_end);
  set(ompt_callback_parallel_begin, parallel_begin), set(ompt_callback_control_tool, (ompt_callback_t)control);
  usleep(20000);
  ADD(starts, 1);
  return !getenv("DECLINE");
}

static void finalize(ompt_data_t *data) { CHECK(data && threads == 0), ends++; }

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
  return ADD(searches, 1), version && runtime ? &tool : NULL;
}

static void *race(void *unused) { return pthread_barrier_wait(&gate), threads_in_region(2), unused; }

static void check_task_memory(void) {
  char *start;
  size_t size = 9;
  long own[3] = {1, 2, 3};
  CHECK(!task_memory((void **)&start, &size, 0) && size == 0);
#pragma omp task firstprivate(own) private(start, size)
  {
    CHECK(task_memory((void **)&start, &size, 0) == 1);
    ADD(blocks, memmem(start, size, own, sizeof own) != NULL);
    CHECK(!task_memory((void **)&start, &size, 1) && size == 0);
  }
}

int main(void) {
  pthread_t racers[4];
  pthread_barrier_init(&gate, NULL, 4);
  for (int index = 0; index < 4; index++) pthread_create(&racers[index], NULL, race, NULL);
  for (int index = 0; index < 4; index++) pthread_join(racers[index], NULL);
  /* Only omp_pause_resource_all may stop a tool. */
  CHECK(omp_pause_resource((omp_pause_resource_t)3, omp_get_initial_device()) != 0);
  int answer = omp_control_tool(40, 2, NULL);
#pragma omp parallel num_threads(3)
  if (answer == 42) check_task_memory();
  if (finalize_tool) finalize_tool(), finalize_tool();
  CHECK(threads_in_region(3) == 3 && omp_control_tool(1, 0, NULL) == -2);
  printf("searches=%d starts=%d answer=%d regions=%d blocks=%d ends=%d", searches, starts, answer, regions, blocks, ends);
}
