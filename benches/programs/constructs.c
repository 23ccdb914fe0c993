/* The everyday constructs, with next to no work in them. */
#include "harness.h"

#define LOOP(name, length, ...) IN_TEAM(name, OMP(omp for __VA_ARGS__) for (int i = 0; i < (length); i++) NOTHING;)

static long total;
static omp_lock_t lock;

static void parallel(long count) {
  REPEAT {
#pragma omp parallel
    NOTHING;
  }
}

static void parallel_reduction(long count) {
  REPEAT {
    long sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 32; i++) sum += i;
    expect(sum == 496);
  }
}

static void ordered(long count) {
#pragma omp parallel for ordered schedule(static, 1)
  REPEAT {
#pragma omp ordered
    total++;
  }
}

IN_TEAM(barrier, OMP(omp barrier))
IN_TEAM(single, OMP(omp single) NOTHING;)
IN_TEAM(copyprivate, long seen; OMP(omp single copyprivate(seen)) seen = round; expect(seen == round);)
IN_TEAM(reduction, OMP(omp for reduction(+ : total)) for (int i = 0; i < 32; i++) total += i;)
IN_TEAM(critical, OMP(omp critical) total++;)
IN_TEAM(critical_then_barrier, OMP(omp critical) total++; OMP(omp barrier))
IN_TEAM(contended, omp_set_lock(&lock); total++; omp_unset_lock(&lock);)

static void shared_lock(long count) { omp_init_lock(&lock), contended(count), omp_destroy_lock(&lock); }

static void own_lock(long count) {
  omp_init_lock(&lock);
  REPEAT omp_set_lock(&lock), omp_unset_lock(&lock);
  omp_destroy_lock(&lock);
}

LOOP(static_16, 16, schedule(static))
LOOP(dynamic_50, 50, schedule(dynamic))
LOOP(dynamic_5000, 5000, schedule(dynamic))
LOOP(monotonic_5000, 5000, schedule(monotonic : dynamic))
LOOP(guided_5000, 5000, schedule(guided))

static int fibonacci(int n) {
  int a, b;
  if (n < 2) return n;
#pragma omp task shared(a)
  a = fibonacci(n - 1);
#pragma omp task shared(b)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

static char cells[32];
BY_ONE(one_producer, OMP(omp task) NOTHING;)
IN_TEAM(all_producers, OMP(omp task) NOTHING;)
IN_TEAM(undeferred, OMP(omp task if (0)) NOTHING;)
IN_TEAM(taskwait, OMP(omp task) NOTHING; OMP(omp taskwait))
BY_ONE(recursive, expect(fibonacci(18) == 2584);)
BY_ONE(taskloop, OMP(omp taskloop grainsize(2)) for (int i = 0; i < 400; i++) NOTHING;)
BY_ONE(chain, OMP(omp task depend(inout : total)) total++;)
BY_ONE(graph, OMP(omp task depend(in : cells[round * 7 % 32]) depend(inout : cells[round % 32])) NOTHING;)

ROWS(TIMED(sync, parallel), TIMED(sync, parallel_reduction), TIMED(sync, barrier), TIMED(sync, single),
     TIMED(sync, copyprivate), TIMED(sync, reduction), TIMED(sync, ordered), TIMED(lock, critical),
     TIMED(lock, critical_then_barrier), TIMED(lock, shared_lock), TIMED(lock, own_lock), TIMED(loop, static_16),
     TIMED(loop, dynamic_50), TIMED(loop, dynamic_5000), TIMED(loop, monotonic_5000), TIMED(loop, guided_5000),
     TIMED(task, one_producer), TIMED(task, all_producers), TIMED(task, undeferred), TIMED(task, taskwait),
     TIMED(task, recursive), TIMED(task, taskloop), TIMED(task, chain), TIMED(task, graph))
