/* The pieces that any task may run, and the choice among them. Each has finished all its tasks when it returns. */
#include "random.h"

static void plain_tasks(Scope scope) {
  int count = 1 + choose(scope, "count", choose(scope, "flood", 30) ? 6 : 700), ran = 0;
  for (int i = 0; i < count; i++) {
    Scope own = inside(scope, i);
    if (choose(own, "untied", 4)) {
      int is_deferred = choose(own, "deferred", 6), is_final = !choose(own, "final", 10);
#pragma omp task shared(ran) if (is_deferred) final(is_final) priority(choose(own, "priority", 3))
      run_piece(own), ADD(ran, 1);
    } else {
#pragma omp task shared(ran) untied
      {
        jitter();
#pragma omp taskyield
        ADD(ran, 1);
      }
    }
  }
#pragma omp taskwait
  EXPECT(GET(ran) == count, "taskwait ends before the children");
}

/* No task waits for its children, so they outlive their parents. */
static void leave_descendants(Scope scope, int generations, int *ran) {
  for (int i = 0; i < 2 && generations > 0; i++) {
    Scope own = beside(scope, i);
#pragma omp task if (choose(own, "deferred", 5)) priority(choose(own, "priority", 2))
    leave_descendants(own, generations - 1, ran);
  }
  run_piece(inside(scope, choose(scope, "goes deep", 30)));
  ADD(*ran, 1);
}

static void orphans(Scope scope) {
  int generations = 1 + choose(scope, "generations", 4), ran = 0;
#pragma omp taskgroup
  leave_descendants(scope, generations, &ran);
  EXPECT(GET(ran) == (2 << generations) - 1, "a taskgroup ends before its descendants");
}

static void task_reduction(Scope scope) {
  long sum = 0;
#pragma omp taskgroup task_reduction(+ : sum)
  for (int i = 0; i < 4; i++) {
#pragma omp task in_reduction(+ : sum) priority(i % 2)
    {
      run_piece(inside(scope, i));
      sum += i;
#pragma omp task in_reduction(+ : sum)
      sum += 10;
    }
  }
  EXPECT(sum == 46, "a task reduction is wrong");
}

static void taskloop(Scope scope) {
  long count = 1 + choose(scope, "count", 40), sum = 0;
#pragma omp taskloop reduction(+ : sum) grainsize(1 + choose(scope, "grain", 5)) priority(choose(scope, "priority", 2))
  for (int i = 0; i < count; i++) {
    run_piece(inside(scope, i));
    sum += i;
  }
  EXPECT(sum == count * (count - 1) / 2, "a taskloop's reduction is wrong");
}

static void locked_updates(Scope scope) {
  int under_lock = 0, in_critical = 0, count = 2 + choose(scope, "count", 10);
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp taskloop shared(under_lock, in_critical, lock) num_tasks(count)
  for (int i = 0; i < count; i++) {
    omp_set_lock(&lock);
    int seen = under_lock;
    jitter();
    under_lock = seen + 1;
    omp_unset_lock(&lock);
#pragma omp critical
    jitter(), in_critical++;
  }
  omp_destroy_lock(&lock);
  EXPECT(under_lock == count && in_critical == count, "a lock lets two in");
}

/* Which tasks of a cancelled group run is not defined. None runs twice, none is running afterwards, and their order
 * holds. Only regions go inside, since the tasks of any other piece might be discarded. */
static void cancelled_taskgroup(Scope scope) {
  int running = 0, last = -1, canceller = choose(scope, "canceller", 12);
#pragma omp taskgroup
  for (int i = 0; i < 12; i++) {
#pragma omp task shared(running, last) depend(inout : last) priority(i % 2)
    {
      EXPECT(ADD(running, 1) == 1 && last < i, "the tasks of a cancelled group are out of order");
      last = i;
      if (i == 0 && scope.depth > 1) region(inside(scope, i));
      ADD(running, -1);
#pragma omp cancel taskgroup if (i == canceller)
    }
  }
  EXPECT(GET(running) == 0 && last >= canceller, "a cancelled group ends too soon");
}

static void short_relay(Scope scope) { relay(scope, 1 + choose(scope, "steps", 150)); }

void run_piece(Scope scope) {
  static const struct {
    void (*run)(Scope);
    enum Feature needs;
  } pieces[] = {
      {plain_tasks, 0}, {orphans, 0}, {task_reduction, 0}, {taskloop, 0}, {locked_updates, 0},
      {dependence_graph, 0}, {dependence_graph, 0}, {region, 0}, {region, 0}, {short_relay, RELAYS},
      {detached_families, DETACH}, {detached_families, DETACH}, {fulfilment_under_a_guard, DETACH},
      {cancelled_taskgroup, CANCEL}, {cancelled_region, CANCEL},
  };
  int piece = choose(scope, "piece", COUNT_OF(pieces));
  jitter();
  if (scope.depth > 0 && uses(pieces[piece].needs)) pieces[piece].run(scope);
}
