/* What a program may count on where it is at no task scheduling point, and what its schedules look like. */
#include "random.h"
#include <pthread.h>

/* Naps for which a member waits inside a loop until its mates have left it. */
enum { NAP_MICROSECONDS = 500, MOST_NAPS = 3000 };
/* libomp waits, and runs tasks, at the `nowait` of a reduction in a larger team than this. */
enum { SMALL_TEAM = 4 };

static Seed own_data;
#pragma omp threadprivate(own_data)
static __thread pthread_mutex_t own_mutex = PTHREAD_MUTEX_INITIALIZER;

/* Until `end_guard`, the calling thread must run no task. */
static void begin_guard(Scope scope) {
  EXPECT(!pthread_mutex_trylock(&own_mutex), "a task runs where its thread holds a mutex");
  own_data = scope.seed;
}

static void end_guard(Scope scope) {
  EXPECT(own_data == scope.seed, "threadprivate data changes outside a scheduling point");
  pthread_mutex_unlock(&own_mutex);
}

/* What a task does that would notice. */
static void intrude(Scope scope) {
  begin_guard(beside(scope, -1));
  end_guard(beside(scope, -1));
}

static void leave_intruders(Scope scope) {
  for (int i = 0; i < 3; i++) {
#pragma omp task priority(i % 2)
    intrude(scope);
  }
}

static void guarded_reduction(Step *step, int count) {
  Seed *sum = &step->actual;
#pragma omp for schedule(runtime) reduction(+ : sum[ : 1]) nowait
  for (int i = 0; i < count; i++) jitter(), sum[0]++;
}

static void guarded_ordered_loop(Step *step, int count) {
#pragma omp for schedule(runtime) ordered nowait
  for (int i = 0; i < count; i++) {
    jitter();
#pragma omp ordered
    step->actual++;
  }
}

static void guarded_doacross(Step *step, int count) {
#pragma omp for schedule(runtime) ordered(1) nowait
  for (int i = 0; i < count; i++) {
#pragma omp ordered depend(sink : i - 1)
    jitter(), step->actual++;
#pragma omp ordered depend(source)
  }
}

static void guarded_critical_sections(Step *step, int count) {
#pragma omp single nowait
  jitter();
#pragma omp for schedule(runtime) nowait
  for (int i = 0; i < count; i++) {
#pragma omp critical
    jitter(), step->actual++;
  }
}

void constructs_without_scheduling_points(Step *step, Scope scope) {
  static void (*const constructs[])(Step *, int) = {guarded_reduction, guarded_reduction, guarded_ordered_loop,
                                                    guarded_doacross, guarded_critical_sections};
  void (*construct)(Step *, int) = constructs[choose(scope, "construct", COUNT_OF(constructs))];
  int count = 1 + choose_loop(scope) % 40;
  if (construct == guarded_reduction && omp_get_num_threads() > SMALL_TEAM && !uses(LATE_MATES)) return;
  expect_in_the_end(step, (Seed)count);
  leave_intruders(scope);
  begin_guard(scope);
  construct(step, count);
  end_guard(scope);
}

void fulfilment_under_a_guard(Scope scope) {
  int gate = 0;
  omp_event_handle_t event = 0;
  /* A task that runs at once cannot count on its creator going on. */
  if (omp_in_final() || omp_get_level() == 0) return;
#pragma omp task detach(event) depend(out : gate) shared(gate)
  gate++;
#pragma omp task depend(in : gate)
  intrude(scope);
  begin_guard(scope);
  jitter();
  omp_fulfill_event(event);
  end_guard(scope);
#pragma omp taskwait
  EXPECT(gate == 1, "taskwait ends before a detached task");
}

/* One member stays in the loop until the others have left it. */
void nowait_with_a_slow_mate(Step *step, Scope scope) {
  int threads = omp_get_num_threads(), slow = choose(scope, "slow", threads);
  Seed *sum = &step->actual;
  if (threads > SMALL_TEAM) return;
  expect_in_the_end(step, (Seed)threads);
#pragma omp barrier
#pragma omp for schedule(static) reduction(+ : sum[ : 1]) nowait
  for (int i = 0; i < threads; i++) {
    for (int naps = 0; i == slow && GET(step->passed) < threads - 1; naps++) {
      EXPECT(naps < MOST_NAPS, "a nowait waits");
      usleep(NAP_MICROSECONDS);
    }
    sum[0]++;
  }
  ADD(step->passed, 1);
}

enum Schedule { BLOCKS, IN_TURN, DYNAMIC, GUIDED };

/* A member may get neighbouring chunks, so only the places where the owner changes are known to be their ends. */
static void check_shape(const unsigned char *owners, int count, enum Schedule kind, int length) {
  int threads = omp_get_num_threads(), runs = 1, start = 0, halvings = 1;
  for (int i = 1; i < count; i++) {
    if (kind == IN_TURN) EXPECT(owners[i] == i / length % threads, "static chunks are not dealt in turn");
    if (owners[i] == owners[i - 1]) continue;
    if (kind == DYNAMIC) EXPECT(i % length == 0, "a dynamic chunk is split");
    if (kind == GUIDED) EXPECT(i - start >= length, "a guided chunk is too short");
    runs++, start = i;
  }
  while (count >> halvings) halvings++;
  if (kind == GUIDED) EXPECT(runs <= 2 * threads * (halvings + 2), "guided chunks do not start long");
  if (kind == BLOCKS) EXPECT(runs <= threads, "a member gets several static blocks");
}

/* A plain, an ordered or a doacross loop. libomp would ignore a schedule that is set inside the region. */
#define SHAPED_LOOPS(name, ...) \
  static void name(unsigned char *owners, int count, int form, __attribute__((unused)) int length) { \
    unsigned char own = (unsigned char)omp_get_thread_num(); \
    if (form == 0) { \
      OMP(for schedule(__VA_ARGS__)) \
      for (int i = 0; i < count; i++) jitter(), owners[i] = own; \
    } else if (form == 1) { \
      OMP(for schedule(__VA_ARGS__) ordered) \
      for (int i = 0; i < count; i++) { \
        OMP(ordered) \
        owners[i] = own; \
      } \
    } else { \
      OMP(for schedule(__VA_ARGS__) ordered(1)) \
      for (int i = 0; i < count; i++) { \
        OMP(ordered depend(sink : i - 1)) \
        owners[i] = own; \
        OMP(ordered depend(source)) \
      } \
    } \
  }

SHAPED_LOOPS(in_blocks, static)
SHAPED_LOOPS(in_turn, static, length)
SHAPED_LOOPS(on_demand, dynamic, length)
SHAPED_LOOPS(shrinking, guided, length)

void chunks_of_a_schedule(Step *step, Scope scope) {
  static void (*const loops[])(unsigned char *, int, int, int) = {in_blocks, in_turn, on_demand, shrinking};
  enum Schedule kind = choose(scope, "schedule", COUNT_OF(loops));
  int count = 1 + choose(scope, "count", LONGEST_SHAPED_LOOP), length = 1 + choose(scope, "chunk", 4);
  loops[kind](step->owners, count, choose(scope, "form", 3), length);
  if (omp_get_thread_num() == 0) check_shape(step->owners, count, kind, length);
}
