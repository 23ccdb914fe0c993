/* Ordered and doacross loops keep their schedule and their order, and wait for nothing else. */
#include "parts.h"

enum { COUNT = 1500 };

static void guided_chunks_are_few(void) {
  for (int threads = 2; threads <= 6; threads += 2) {
    int changes = 0, last = -1, next = 0;
#pragma omp parallel num_threads(threads)
    {
#pragma omp for ordered schedule(guided)
      for (int i = 0; i < COUNT; i++) {
        sched_yield();
#pragma omp ordered
        CHECK(next++ == i), changes += last != omp_get_thread_num(), last = omp_get_thread_num();
      }
#pragma omp for ordered(1) schedule(guided, 3)
      for (int i = 0; i < COUNT; i++) {
        sched_yield();
#pragma omp ordered depend(sink : i - 1)
        CHECK(next++ == COUNT + i), changes += last != omp_get_thread_num(), last = omp_get_thread_num();
#pragma omp ordered depend(source)
      }
    }
    CHECK(changes < 40 * threads);
  }
}

/* Member 0 has the first iteration of each loop, so it needs nobody. */
static void a_loop_does_not_wait_for_the_one_before(void) {
  const omp_sched_t kinds[] = {omp_sched_static, omp_sched_dynamic, omp_sched_guided};
  for (int kind = 0; kind < COUNT_OF(kinds); kind++) {
    int has_passed = 0, first = 0, second = 0;
    omp_set_schedule(kinds[kind], 0);
#pragma omp parallel num_threads(2)
    {
#pragma omp for ordered schedule(static) nowait
      for (int i = 0; i < 2; i++) {
        if (i == 1) AWAIT(GET(has_passed));
#pragma omp ordered
        CHECK(first++ == i);
      }
#pragma omp for ordered schedule(runtime) nowait
      for (int i = 0; i < 8; i++) {
#pragma omp ordered
        CHECK(second++ == i);
      }
      ADD(has_passed, 1);
    }
    CHECK(first == 2 && second == 8);
  }
}

static int last_ordered, last_doacross;

static void follow(int *last, int iteration) {
  CHECK(GET(*last) < iteration);
  usleep(200);
  CHECK(__atomic_exchange_n(last, iteration, __ATOMIC_SEQ_CST) < iteration);
}

static void ordered_loop(void) {
#pragma omp for ordered schedule(runtime) nowait
  for (int i = 0; i < 60; i++) {
#pragma omp ordered
    follow(&last_ordered, i);
  }
}

static void doacross_loop(void) {
#pragma omp for ordered(1) schedule(dynamic) nowait
  for (int i = 0; i < 60; i++) {
#pragma omp ordered depend(sink : i - 1)
    follow(&last_doacross, i);
#pragma omp ordered depend(source)
  }
}

/* The canceller's static chunks are never run. */
static void the_order_holds_in_a_cancelled_region(void) {
  for (int round = 0; round < 18; round++) {
    int threads = 3 + round % 2 * 3;
    omp_set_schedule((omp_sched_t)(1 + round / 6), round % 3);
    last_ordered = last_doacross = -1;
#pragma omp parallel num_threads(threads)
    {
      if (omp_get_thread_num() == round / 2 % threads) {
        usleep(1000);
#pragma omp cancel parallel
      }
      ordered_loop();
      doacross_loop();
    }
    CHECK(last_ordered > 30 && last_doacross == 59);
  }
}

PARTS(guided_chunks_are_few, a_loop_does_not_wait_for_the_one_before, the_order_holds_in_a_cancelled_region)
