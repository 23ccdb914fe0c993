/* Debugs itself through libompd.so, and compares the answers with the API's and with its own OMPT tool's. */
#include "../check.h"
#include <dlfcn.h>
#include <omp-tools.h>
#include <pthread.h>

#define OK(call) CHECK((call) == ompd_rc_ok)
static long blocks;
static int has_other_layout;
static ompt_get_task_info_t task_info;
static ompt_get_parallel_info_t parallel_info;
static ompt_get_state_t get_state;

static ompd_rc_t allocate(ompd_size_t size, void **block) { return blocks++, *block = malloc(size), ompd_rc_ok; }
static ompd_rc_t release(void *block) { return blocks--, free(block), ompd_rc_ok; }
static ompd_rc_t sizes(ompd_address_space_context_t *space, ompd_device_type_sizes_t *out) {
  return *out = (ompd_device_type_sizes_t){1, 2, 4, 8, 8, 8}, space ? ompd_rc_ok : ompd_rc_error;
}
static ompd_rc_t look_up(ompd_address_space_context_t *space, ompd_thread_context_t *thread, const char *name,
                         ompd_address_t *out, const char *file) {
  static const unsigned other_layout[2] = {999, 0};
  out->address = (uintptr_t)(has_other_layout ? other_layout : dlsym(RTLD_DEFAULT, name));
  return space && !thread && !file && out->address ? ompd_rc_ok : ompd_rc_error;
}
static ompd_rc_t read_own(ompd_address_space_context_t *space, ompd_thread_context_t *thread, const ompd_address_t *at,
                          ompd_size_t size, void *out) {
  return memcpy(out, (void *)at->address, size), space && !thread ? ompd_rc_ok : ompd_rc_error;
}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  task_info = (ompt_get_task_info_t)lookup("ompt_get_task_info");
  parallel_info = (ompt_get_parallel_info_t)lookup("ompt_get_parallel_info");
  get_state = (ompt_get_state_t)lookup("ompt_get_state");
  return device == 0 && data;
}
ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, NULL, {0}};
  return version && runtime ? &tool : NULL;
}

static ompd_word_t variable(ompd_address_space_handle_t *space, void *handle, const char *wanted) {
  ompd_word_t value = -1;
  ompd_icv_id_t id = 0;
  for (int more = 1; more;) {
    const char *name;
    ompd_scope_t scope;
    OK(ompd_enumerate_icvs(space, id, &id, &name, &scope, &more));
    if (!strcmp(name, wanted)) OK(ompd_get_icv_from_scope(handle, scope, id, &value));
    release((void *)name);
  }
  return value;
}

static void compare_tasks(ompd_address_space_handle_t *space, ompd_thread_handle_t *thread) {
  ompd_task_handle_t *task, *next;
  ompt_data_t *data;
  ompt_frame_t *frame;
  int level = 0, flags;
  OK(ompd_get_curr_task_handle(thread, &task));
  for (ompd_rc_t code = ompd_rc_ok; code == ompd_rc_ok; task = next) {
    ompd_word_t value;
    ompd_address_t pointer;
    ompd_frame_info_t exit_frame, enter_frame;
    CHECK(task_info(level++, &flags, &data, &frame, NULL, NULL) == 2);
    data->value = 100 + level;
    OK(ompd_get_tool_data(task, ompd_scope_task, &value, &pointer));
    OK(ompd_get_task_frame(task, &exit_frame, &enter_frame));
    CHECK(value == 100 + level && exit_frame.frame_address.address == frame->exit_frame.value);
    CHECK(enter_frame.frame_address.address == frame->enter_frame.value);
    CHECK(variable(space, task, "implicit-task-var") == !(flags & ompt_task_explicit));
    CHECK(variable(space, task, "final-task-var") == !!(flags & ompt_task_final));
    code = (flags & ompt_task_explicit ? ompd_get_scheduling_task_handle : ompd_get_generating_task_handle)(task, &next);
    OK(ompd_rel_task_handle(task));
  }
  CHECK(!task_info(level, NULL, NULL, NULL, NULL, NULL));
}

static void compare(ompd_address_space_handle_t *space) {
  ompd_thread_handle_t *thread, *again;
  ompd_parallel_handle_t *team, *outer;
  ompd_address_space_handle_t *device;
  ompd_word_t state;
  pthread_t self = pthread_self();
  int id, order, size;
  OK(ompd_get_thread_handle(space, 0, sizeof self, &self, &thread));
  OK(ompd_get_thread_id(thread, 1, sizeof id, &id));
  OK(ompd_get_state(thread, &state, NULL));
  CHECK(id == gettid() && state == get_state(NULL) && variable(space, thread, "nthreads-var") == omp_get_max_threads());
  CHECK(ompd_get_thread_id(thread, 1, 2, &id) == ompd_rc_bad_input && ompd_get_thread_id(thread, 7, 4, &id) == ompd_rc_unsupported);
  OK(ompd_get_device_from_thread(thread, &device));
  CHECK(variable(space, device, "num-procs-var") == omp_get_num_procs() && variable(space, device, "ompd-state-var") == 1);
  OK(ompd_rel_address_space_handle(device));
  OK(ompd_get_curr_parallel_handle(thread, &team));
  OK(ompd_get_thread_in_parallel(team, omp_get_thread_num(), &again));
  OK(ompd_thread_handle_compare(thread, again, &order));
  OK(ompd_rel_thread_handle(again));
  CHECK(order == 0 && ompd_get_thread_in_parallel(team, omp_get_num_threads(), &again) == ompd_rc_bad_input);
  for (int level = 0; parallel_info(level, NULL, &size); level++, team = outer) {
    CHECK(variable(space, team, "team-size-var") == size && variable(space, team, "levels-var") == omp_get_level() - level);
    CHECK(ompd_get_enclosing_parallel_handle(team, &outer) == (level < omp_get_level() ? ompd_rc_ok : ompd_rc_unavailable));
    OK(ompd_rel_parallel_handle(team));
  }
  compare_tasks(space, thread);
  OK(ompd_rel_thread_handle(thread));
}

int main(void) {
  ompd_callbacks_t callbacks = {.alloc_memory = allocate, .free_memory = release, .sizeof_type = sizes,
                                .symbol_addr_lookup = look_up, .read_memory = read_own};
  ompd_address_space_context_t *context = (void *)&callbacks;
  ompd_address_space_handle_t *space;
  const char *const *settings;
  omp_set_max_active_levels(2);
  CHECK(!access(ompd_dll_locations[0], R_OK) && !ompd_dll_locations[1]);
  CHECK(ompd_process_initialize(context, &space) == ompd_rc_callback_error);
  OK(ompd_initialize(202011, &callbacks));
  has_other_layout = 1;
  CHECK(ompd_process_initialize(context, &space) == ompd_rc_incompatible && ompd_rel_task_handle(NULL) == ompd_rc_stale_handle);
  has_other_layout = 0;
  OK(ompd_process_initialize(context, &space));
  OK(ompd_get_display_control_vars(space, &settings));
  CHECK(!strncmp(settings[0], "OMP_", 4));
  OK(ompd_rel_display_control_vars(&settings));
  compare(space);
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(3)
#pragma omp task
#pragma omp task final(1) if (0)
#pragma omp critical
  compare(space);
  OK(ompd_rel_address_space_handle(space));
  OK(ompd_finalize());
  CHECK(blocks == 0);
}
