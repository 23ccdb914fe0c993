/* An OMPT tool that checks that events nest and pair, and that return addresses lie in the program. With SAMPLE=1 it
 * also makes every inquiry from a 10 kHz timer signal in each thread. At its end it prints how many events came. */
#include "../check.h"
#include <link.h>
#include <omp-tools.h>
#include <signal.h>
#include <time.h>

enum { THREAD, PARALLEL, IMPLICIT, TASK, WORK, MASKED, SYNC, WAIT, REDUCTION, ACQUIRE, KINDS };
static _Thread_local struct {
  struct { int kind, detail; uint64_t id; } stack[600];
  int depth, has_timer;
  timer_t timer;
} own;
static long begun[KINDS], ended[KINDS], created, finished, held, samples, is_sampling, is_finalized;
static uintptr_t program_start = UINTPTR_MAX, program_end;

#define ENTRY_POINTS(X) \
  X(set_callback) X(get_unique_id) X(get_state) X(get_task_info) X(get_parallel_info) X(get_task_memory) \
  X(get_thread_data) X(get_place_num) X(get_proc_id) X(get_num_procs)
#define DECLARE(name) static ompt_##name##_t name;
ENTRY_POINTS(DECLARE)

static void in_program(const void *code) { CHECK((uintptr_t)code >= program_start && (uintptr_t)code < program_end); }

static void scope(ompt_scope_endpoint_t endpoint, int kind, int detail, uint64_t id) {
  CHECK(!GET(is_finalized));
  if (endpoint == ompt_scope_begin) {
    CHECK(own.depth < 600 && (own.depth > 0) == (kind != THREAD));
    own.stack[own.depth].kind = kind, own.stack[own.depth].detail = detail, own.stack[own.depth++].id = id;
    ADD(begun[kind], 1);
  } else {
    CHECK(own.depth-- > 0);
    CHECK(own.stack[own.depth].kind == kind && own.stack[own.depth].detail == detail && own.stack[own.depth].id == id);
    ADD(ended[kind], 1);
  }
}

static uint64_t name(ompt_data_t *data) { return CHECK(data->value == 0), data->value = get_unique_id(); }

static ompt_frame_t *current_frame(ompt_data_t *task) {
  ompt_data_t *current;
  ompt_frame_t *frame;
  CHECK(get_task_info(0, NULL, &current, &frame, NULL, NULL) == 2 && current == task);
  CHECK((frame->exit_frame_flags & ~ompt_frame_application) == ompt_frame_cfa);
  CHECK((frame->enter_frame_flags & ~ompt_frame_application) == ompt_frame_cfa);
  return frame;
}

static void sample(int signal) {
  ompt_data_t *task, *parallel;
  ompt_frame_t *frame;
  ompt_wait_id_t wait;
  void *memory;
  size_t size;
  int flags, number, team;
  volatile uint64_t sum = signal + get_state(&wait) + get_place_num() + get_proc_id() + get_num_procs();
  for (int level = 0; get_task_info(level, &flags, &task, &frame, &parallel, &number); level++)
    CHECK(level < 1000 && number >= 0), sum += task->value + parallel->value + frame->exit_frame.value;
  for (int level = 0; get_parallel_info(level, &parallel, &team); level++) CHECK(level < 1000 && team > 0);
  if (get_task_memory(&memory, &size, 0) && size > 0) sum += ((char *)memory)[0] + ((char *)memory)[size - 1];
  ADD(samples, 1);
}

static void thread_begin(ompt_thread_t kind, ompt_data_t *thread) {
  CHECK(thread == get_thread_data() && (kind == ompt_thread_initial || kind == ompt_thread_worker));
  scope(ompt_scope_begin, THREAD, 0, name(thread));
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, ._sigev_un._tid = gettid()};
  own.has_timer = is_sampling && !timer_create(CLOCK_MONOTONIC, &event, &own.timer);
  if (own.has_timer) timer_settime(own.timer, 0, &(struct itimerspec){{0, 100000}, {0, 100000}}, NULL);
}

static void thread_end(ompt_data_t *thread) {
  if (own.has_timer) timer_delete(own.timer);
  scope(ompt_scope_end, THREAD, 0, thread->value);
}

static void parallel_begin(ompt_data_t *task, const ompt_frame_t *frame, ompt_data_t *parallel, unsigned size, int flags,
                           const void *code) {
  CHECK(frame == current_frame(task) && size > 0), in_program(code);
  scope(ompt_scope_begin, PARALLEL, flags, name(parallel));
}

static void parallel_end(ompt_data_t *parallel, ompt_data_t *task, int flags, const void *code) {
  current_frame(task), in_program(code), scope(ompt_scope_end, PARALLEL, flags, parallel->value);
}

static void implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, ompt_data_t *task, unsigned size,
                          unsigned index, int flags) {
  CHECK(endpoint == ompt_scope_end || (parallel && (index < size || flags & ompt_task_initial)));
  scope(endpoint, IMPLICIT, (int)index, endpoint == ompt_scope_begin ? name(task) : task->value);
}

static void task_create(ompt_data_t *parent, const ompt_frame_t *frame, ompt_data_t *task, int flags, int has_dependences,
                        const void *code) {
  CHECK(frame == current_frame(parent) && frame->enter_frame.ptr && has_dependences >= 0);
  CHECK(flags & (ompt_task_explicit | ompt_task_taskwait)), in_program(code), name(task), ADD(created, 1);
}

static void task_schedule(ompt_data_t *prior, ompt_task_status_t status, ompt_data_t *next) {
  if (status == ompt_task_switch || status == ompt_task_yield) scope(ompt_scope_begin, TASK, 0, next->value);
  else if (next) scope(ompt_scope_end, TASK, 0, prior->value), ADD(finished, 1);
  else if (status == ompt_taskwait_complete) ADD(finished, 1);
}

static void work(ompt_work_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, ompt_data_t *task,
                 uint64_t count, const void *code) {
  CHECK(parallel), in_program(code), scope(endpoint, WORK, kind, task->value + count);
}

static void masked(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, ompt_data_t *task, const void *code) {
  CHECK(parallel), in_program(code), scope(endpoint, MASKED, 0, task->value);
}

static void synchronize(int what, ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *task,
                        const void *code) {
  /* No call of a worker's stands behind the barrier that ends a region. */
  int is_last = kind == ompt_sync_region_barrier_implicit_parallel || kind == ompt_sync_region_barrier_teams;
  if (code || !is_last) in_program(code);
  if (what == WAIT) {
    ompt_wait_id_t wait;
    int state = get_state(&wait);
    CHECK(state >= ompt_state_wait_barrier && state <= ompt_state_wait_taskgroup && wait);
    CHECK(is_last || current_frame(task)->enter_frame.ptr || kind == ompt_sync_region_taskgroup);
  }
  scope(endpoint, what, kind, task->value);
}

#define SYNCHRONIZE(function, what) \
  static void function(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, \
                       ompt_data_t *task, const void *code) { \
    CHECK(parallel || endpoint == ompt_scope_end), synchronize(what, kind, endpoint, task, code); \
  }
SYNCHRONIZE(sync_region, SYNC)
SYNCHRONIZE(sync_region_wait, WAIT)
SYNCHRONIZE(reduction, REDUCTION)

static void mutex_acquired(ompt_mutex_t kind, ompt_wait_id_t wait, const void *code) {
  CHECK(kind && wait), in_program(code), ADD(held, 1), ADD(begun[ACQUIRE], 1);
}

static void mutex_released(ompt_mutex_t kind, ompt_wait_id_t wait, const void *code) {
  CHECK(kind && wait), in_program(code), ADD(held, -1), ADD(ended[ACQUIRE], 1);
}

static int find_program(struct dl_phdr_info *file, size_t size, void *unused) {
  for (int index = 0; index < file->dlpi_phnum; index++) {
    const ElfW(Phdr) *segment = &file->dlpi_phdr[index];
    if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
      program_start = file->dlpi_addr + segment->p_vaddr, program_end = program_start + segment->p_memsz;
  }
  return size && !unused;
}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
#define LOOK_UP(name) CHECK(name = (ompt_##name##_t)lookup("ompt_" #name));
#define SET(event) CHECK(set_callback(ompt_callback_##event, (ompt_callback_t)event) >= ompt_set_sometimes);
  ENTRY_POINTS(LOOK_UP)
  SET(thread_begin) SET(thread_end) SET(parallel_begin) SET(parallel_end) SET(implicit_task) SET(task_create)
  SET(task_schedule) SET(work) SET(masked) SET(sync_region) SET(sync_region_wait) SET(reduction)
  SET(mutex_acquired) SET(mutex_released)
  dl_iterate_phdr(find_program, NULL);
  is_sampling = getenv("SAMPLE") != NULL;
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = sample, .sa_flags = SA_RESTART}, NULL);
  return device == 0 && data;
}

static void finalize(ompt_data_t *data) {
  long events = 0;
  for (int kind = 0; kind < KINDS; kind++) CHECK(begun[kind] == ended[kind]), events += begun[kind];
  CHECK(data && created == finished && held == 0 && ADD(is_finalized, 1) == 1);
  printf("checked %ld events, %ld regions, %ld samples\n", events, begun[PARALLEL], samples);
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
  return version >= 202011 && runtime ? &tool : NULL;
}
