/* Constructs as GCC 17 compiles them, with and without -fopenmp-ompt, written out as its own tests show the calls.
 * With an argument the program is its own tool, and checks the events of each. */
#include "gcc17.h"
#include <omp-tools.h>

enum { N = 120, HOST = -1, INVALID = -4, DEFAULT = -5 };
static int is_tool, runs[N];
static _Thread_local char heard[400];

#define HEAR(...) snprintf(heard + strlen(heard), sizeof heard - strlen(heard), __VA_ARGS__)
#define EXPECT(...) \
  do { \
    char expected[sizeof heard]; \
    snprintf(expected, sizeof expected, __VA_ARGS__); \
    if (is_tool && strcmp(heard, expected)) fprintf(stderr, "heard %s\n", heard), CHECK(!"what was expected"); \
    heard[0] = 0; \
  } while (0)

static void work(ompt_work_t kind, ompt_scope_endpoint_t endpoint, void *parallel, void *task, uint64_t count) {
  static const char *const names[] = {[ompt_work_loop_static] = "loop", [ompt_work_distribute] = "distribute",
    [ompt_work_single_executor] = "single", [ompt_work_single_other] = "skip", [ompt_work_scope] = "scope"};
  CHECK(parallel && task);
  endpoint == ompt_scope_begin ? HEAR("%s%lu(", names[kind], count) : HEAR(")");
}

static void dispatch(void *parallel, void *task, ompt_dispatch_t kind, ompt_data_t instance) {
  const ompt_dispatch_chunk_t *chunk = instance.ptr;
  CHECK(parallel && task);
  HEAR("%s%lu+%lu", kind == ompt_dispatch_distribute_chunk ? "team" : "chunk", chunk->start, chunk->iterations);
}

static void masked(ompt_scope_endpoint_t endpoint) { HEAR("%s", endpoint == ompt_scope_begin ? "masked(" : ")"); }

static void sync_region(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint) {
  static const char *const names[ompt_sync_region_barrier_teams + 1] = {
    [ompt_sync_region_barrier_explicit] = "explicit", [ompt_sync_region_barrier_implementation] = "own",
    [ompt_sync_region_barrier_implicit_workshare] = "implicit", [ompt_sync_region_reduction] = "reduction"};
  if (names[kind]) endpoint == ompt_scope_begin ? HEAR("%s(", names[kind]) : HEAR(")");
}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  set(ompt_callback_work, (ompt_callback_t)work), set(ompt_callback_dispatch, (ompt_callback_t)dispatch);
  set(ompt_callback_masked, (ompt_callback_t)masked), set(ompt_callback_sync_region, (ompt_callback_t)sync_region);
  set(ompt_callback_reduction, (ompt_callback_t)sync_region);
  return device == 0 && data;
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, NULL, {0}};
  return is_tool && version && runtime ? &tool : NULL;
}

/* Runs one block of the loop, and gives its first iteration. */
static int run_block(_Complex int share) {
  int length = N / __real__ share, first = length * __imag__ share;
  for (int i = first; i < first + length; i++) ADD(runs[i], 1);
  return first;
}

static void expect_runs(int count) {
  for (int i = 0; i < N; i++) CHECK(runs[i] == count), runs[i] = 0;
}

static void in_a_team(int size) {
  int sum = 0, singles = 0;
#pragma omp parallel num_threads(size)
  {
    int number = omp_get_thread_num(), last = size - 1;
    GOMP_barrier_ext(OF_REGION);
    EXPECT("own()");

    CHECK(run_block(GOMP_loop_static_worksharing(N)) == number * N / size);
    run_block(GOMP_loop_static_worksharing(N));
    GOMP_barrier_ext(OF_WORKSHARING);
    for (int i = 0; i < N; i++) CHECK(GET(runs[i]) >= 2);
    EXPECT("loop120()loop120()implicit()");

    int first = run_block(GOMP_loop_static_worksharing_start(N));
    GOMP_loop_static_worksharing_dispatch(first, N / size);
    GOMP_loop_static_worksharing_end();
    EXPECT("loop120(chunk%d+%d)", first, N / size);

    CHECK(GOMP_has_masked_thread_num(last) == (number == last) && !GOMP_has_masked_thread_num(-1));
    EXPECT("%s", number == last ? "masked()" : "");
    if (GOMP_has_masked_thread_num_with_end(0)) CHECK(number == 0), HEAR("body"), GOMP_masked_end();
    EXPECT("%s", number == 0 ? "masked(body)" : "");

    bool is_first = GOMP_single_start_with_end();
    if (is_first) ADD(singles, 1), HEAR("body"), GOMP_single_end();
    EXPECT("%s", is_first ? "single1(body)" : "skip1()");

    GOMP_scope_start_with_end(NULL);
    GOMP_reduction_start();
    int before = sum;
    sched_yield();
    sum = before + 1;
    GOMP_reduction_end();
    GOMP_scope_end();
    CHECK(!GOMP_barrier_cancel_ext(EXPLICIT) && sum == size && singles == 1);
    EXPECT("scope1(reduction())explicit()");

    CHECK(omp_get_num_threads_dim(0) == size && omp_get_thread_num_dim(0) == number);
    CHECK(omp_get_num_threads_dim(1) == 1 && omp_get_thread_num_dim(1) == 0);
  }
  expect_runs(3);
}

static void in_a_league(void) {
  int team = omp_get_team_num(), first = run_block(GOMP_distribute_static_worksharing_start(N));
  GOMP_distribute_static_worksharing_dispatch(first, N / 4);
  GOMP_distribute_static_worksharing_end();
  EXPECT("%sdistribute120(team%d+30)", team ? ")" : "", team * 30);
  /* Nothing but the end of its team ends this one. */
  CHECK(run_block(GOMP_distribute_static_worksharing(N)) == first);
  EXPECT("distribute120(");
  CHECK(omp_get_num_teams_dim(0) == 4 && omp_get_team_num_dim(0) == team && omp_get_thread_limit_dim(0) == 5);
  CHECK(omp_get_num_teams_dim(2) == 1 && omp_get_team_num_dim(2) == 0 && omp_get_thread_limit_dim(2) == 1);
  CHECK(omp_get_device_num_teams(HOST) == 4);
}

static void routines(void) {
  int host = HOST, yes = 1, distances[4];
  CHECK(omp_get_device_teams_thread_limit(DEFAULT) == 5 && omp_get_teams_thread_limit() == 5);
  omp_set_device_teams_thread_limit(9, 1);
  CHECK(omp_get_device_teams_thread_limit(0) == 5 && omp_get_device_teams_thread_limit(1) == 0);
  CHECK(omp_get_device_num_teams(HOST) == 1 && omp_get_device_num_teams(INVALID) == 0);
  omp_get_device_distances(4, (const int[]){HOST, INVALID, DEFAULT, 1}, distances);
  CHECK(!memcmp(distances, (const int[]){0, -1, 0, -1}, sizeof distances));
  CHECK(omp_get_supported_active_team_dims(HOST, 0) == 1 && omp_get_supported_active_league_dims_(&host, &yes) == 1);
  CHECK(omp_get_supported_teams_dim(HOST, 0) > 1 && omp_get_supported_teams_dim(HOST, 1) == 1);
  CHECK(omp_get_supported_threads_dim(HOST, 0) > 1 && omp_get_supported_threads_dim(HOST, 1) == 1);
  CHECK(omp_get_gprivate_limit_(&host, NULL) == 0 && omp_control_tool_8_(&yes, &(int64_t){0}) < 0);
}

int main(int argc, char **argv) {
  (void)argv;
  is_tool = argc > 1;
  /* An orphaned loop may be a program's first use of the runtime. */
  run_block(GOMP_loop_static_worksharing(N));
  GOMP_barrier_ext(OF_WORKSHARING);
  EXPECT("loop120()implicit()");
  expect_runs(1);
  for (int size = 1; size <= 6; size++) in_a_team(size);

  omp_set_device_num_teams(4, HOST);
  omp_set_device_teams_thread_limit(5, DEFAULT);
#pragma omp teams
  in_a_league();
  EXPECT(")");
  expect_runs(2);
  routines();

#pragma omp parallel num_threads(3)
  {
    if (omp_get_thread_num() == 0) {
#pragma omp cancel parallel
    }
    CHECK(GOMP_barrier_cancel_ext(EXPLICIT) == omp_get_cancellation());
  }
  /* This one is open when the program ends. */
  run_block(GOMP_loop_static_worksharing(N));
}
