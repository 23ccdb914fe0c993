/* The constructs that all members of a team meet. Most end without a barrier, so members are in different steps. */
#include "random.h"

void expect_in_the_end(Step *step, Seed value) { __atomic_store_n(&step->expected, value, __ATOMIC_RELAXED); }

static Seed sum_below(int count) { return (Seed)count * (Seed)(count - 1) / 2; }

int choose_loop(Scope scope) {
  omp_set_schedule((omp_sched_t)(1 + choose(scope, "schedule", 4)), choose(scope, "chunk", 4));
  return choose(scope, "count", choose(scope, "long", 6) ? 12 : 2000);
}

static void loop(Step *step, Scope scope) {
  int count = choose_loop(scope);
  expect_in_the_end(step, sum_below(count));
#pragma omp for schedule(nonmonotonic : runtime) nowait
  for (int i = 0; i < count; i++) run_piece(inside(scope, i)), ADD(step->actual, i);
}

static void reduction(Step *step, Scope scope) {
  int count = choose_loop(scope);
  Seed *sum = &step->actual;
  expect_in_the_end(step, sum_below(count));
#pragma omp for schedule(runtime) reduction(+ : sum[ : 1])
  for (int i = 0; i < count; i++) run_piece(inside(scope, i)), sum[0] += i;
  EXPECT(step->actual == sum_below(count), "a reduction is wrong after its barrier");
}

static void nowait_reduction(Step *step, Scope scope) {
  int count = choose_loop(scope);
  Seed *sum = &step->actual;
  expect_in_the_end(step, sum_below(count));
#pragma omp for schedule(runtime) reduction(+ : sum[ : 1]) nowait
  for (int i = 0; i < count; i++) run_piece(inside(scope, i)), sum[0] += i;
}

/* One member begins the loop only when the others have left it. */
static void reduction_with_a_late_mate(Step *step, Scope scope) {
  int threads = omp_get_num_threads();
#pragma omp barrier
  if (uses(LATE_MATES) && omp_get_thread_num() == choose(scope, "late", threads))
    while (GET(step->passed) < threads - 1) usleep(100);
  nowait_reduction(step, scope);
  ADD(step->passed, 1);
}

static void tasks_while_mates_reduce(Step *step, Scope scope) {
  int threads = omp_get_num_threads();
  Seed *sum = &step->actual;
  expect_in_the_end(step, sum_below(threads));
#pragma omp barrier
#pragma omp for schedule(static) reduction(+ : sum[ : 1])
  for (int i = 0; i < threads; i++) {
    if (i == choose(scope, "producer", threads)) employ_idle_mates(scope);
    sum[0] += i;
  }
}

static void tasks_while_mates_wait(Step *step, Scope scope) {
  expect_in_the_end(step, 1);
#pragma omp barrier
#pragma omp single
  run_piece(inside(scope, 0)), employ_idle_mates(scope), step->actual++;
}

static void ordered_loop(Step *step, Scope scope) {
  int count = choose_loop(scope) % 40;
  expect_in_the_end(step, (Seed)count);
#pragma omp for schedule(runtime) ordered nowait
  for (int i = 0; i < count; i++) {
    run_piece(inside(scope, i));
#pragma omp ordered
    EXPECT(step->actual++ == (Seed)i, "an ordered loop is out of order");
  }
}

static void doacross(Step *step, Scope scope) {
  int count = choose_loop(scope) % 40;
  expect_in_the_end(step, (Seed)count);
#pragma omp for schedule(runtime) ordered(1)
  for (int i = 0; i < count; i++) {
    jitter();
#pragma omp ordered depend(sink : i - 1)
    EXPECT(step->actual++ == (Seed)i, "a doacross loop is out of order");
#pragma omp ordered depend(source)
  }
}

static void sections(Step *step, Scope scope) {
  expect_in_the_end(step, 3);
#pragma omp sections nowait
  {
#pragma omp section
    run_piece(inside(scope, 0)), ADD(step->actual, 1);
#pragma omp section
    run_piece(inside(scope, 1)), ADD(step->actual, 2);
  }
}

/* These tasks run during later steps, or at the region's end. */
static void tasks_left_behind(Step *step, Scope scope) {
  expect_in_the_end(step, 5);
#pragma omp single nowait
  for (int i = 0; i < 5; i++) {
#pragma omp task priority(i % 3)
    run_piece(inside(scope, i)), ADD(step->actual, 1);
  }
}

static void tasks_before_a_barrier(Step *step, Scope scope) {
  int threads = omp_get_num_threads();
  Scope own = inside(scope, omp_get_thread_num());
  expect_in_the_end(step, (Seed)threads);
#pragma omp task
  run_piece(own), ADD(step->actual, 1);
#pragma omp barrier
  EXPECT(GET(step->actual) == (Seed)threads, "a barrier ends before its tasks");
}

static void copyprivate(Step *step, Scope scope) {
  Seed value = 0;
  expect_in_the_end(step, 1);
#pragma omp single copyprivate(value)
  run_piece(inside(scope, 0)), value = scope.seed, step->actual++;
  EXPECT(value == scope.seed, "copyprivate hands out the wrong value");
}

/* The loop's tasks are not cancelled with it. */
static void cancelled_loop(Step *step, Scope scope) {
  int canceller = uses(CANCEL) ? choose(scope, "canceller", 40) : -1;
#pragma omp for schedule(dynamic)
  for (int i = 0; i < 30; i++) {
    ADD(step->expected, 1);
#pragma omp task
    run_piece(inside(scope, i + 2)), ADD(step->actual, 1);
#pragma omp cancel for if (i == canceller)
  }
}

void run_step(Step *step, Scope scope) {
  static void (*const steps[])(Step *, Scope) = {
      loop, reduction, nowait_reduction, reduction_with_a_late_mate, tasks_while_mates_reduce, tasks_while_mates_wait,
      ordered_loop, doacross, sections, tasks_left_behind, tasks_before_a_barrier, copyprivate, cancelled_loop,
      constructs_without_scheduling_points, constructs_without_scheduling_points, nowait_with_a_slow_mate,
      chunks_of_a_schedule,
  };
  steps[choose(scope, "step", COUNT_OF(steps))](step, scope);
}
