/* A sampling tool asks its questions in a signal handler, on a thread that has never used OpenMP. No answer may
 * allocate, also where the runtime was loaded late and its thread-local data is made on demand.
 * Built without OpenMP, and with -rdynamic. */
#include "../check.h"
#include <dlfcn.h>
#include <omp-tools.h>
#include <pthread.h>
#include <signal.h>

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);

static __thread volatile int is_in_handler;
static int allocations, samples;
static ompt_get_unique_id_t unique_id;
static ompt_get_state_t state;
static ompt_get_thread_data_t thread_data;
static ompt_get_parallel_info_t parallel_info;
static ompt_get_task_info_t task_info;
static ompt_get_place_num_t place;

void *malloc(size_t size) { return ADD(allocations, is_in_handler), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return ADD(allocations, is_in_handler), __libc_calloc(count, size); }
void *realloc(void *block, size_t size) { return ADD(allocations, is_in_handler), __libc_realloc(block, size); }

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  (void)device, (void)data;
  unique_id = (ompt_get_unique_id_t)lookup("ompt_get_unique_id");
  state = (ompt_get_state_t)lookup("ompt_get_state");
  thread_data = (ompt_get_thread_data_t)lookup("ompt_get_thread_data");
  parallel_info = (ompt_get_parallel_info_t)lookup("ompt_get_parallel_info");
  task_info = (ompt_get_task_info_t)lookup("ompt_get_task_info");
  place = (ompt_get_place_num_t)lookup("ompt_get_place_num");
  return 1;
}

static void finalize(ompt_data_t *data) { (void)data; }

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
  return version && runtime ? &tool : NULL;
}

static void sample(int signal) {
  is_in_handler = signal != 0;
  uint64_t first = unique_id();
  CHECK(unique_id() != first && GET(allocations) == 0);
  ompt_data_t *data;
  int number;
  state(NULL), thread_data(), place();
  parallel_info(0, &data, &number), task_info(0, NULL, &data, NULL, NULL, NULL);
  CHECK(GET(allocations) == 0);
  is_in_handler = 0;
  ADD(samples, 1);
}

static void *be_sampled(void *unused) { return raise(SIGPROF), unused; }

int main(void) {
  void *runtime = dlopen("libomp.so.5", RTLD_NOW);
  CHECK(runtime && ((int (*)(void))dlsym(runtime, "omp_get_max_threads"))() > 0 && unique_id);
  signal(SIGPROF, sample);
  pthread_t stranger;
  be_sampled(NULL);
  CHECK(!pthread_create(&stranger, NULL, be_sampled, NULL) && !pthread_join(stranger, NULL) && samples == 2);
}
