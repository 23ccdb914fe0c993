#include "../check.h"

static long fibonacci(int n) {
  long a, b;
  if (n < 2) return n;
#pragma omp task shared(a) untied final(n < 6)
  a = fibonacci(n - 1);
#pragma omp task shared(b) if (n % 3)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

static void spread(int depth, int *count) {
  ADD(*count, 1);
  for (int child = 0; depth > 0 && child < 3; child++) {
#pragma omp task if (child) priority(child)
    spread(depth - 1, count);
  }
}

/* One thread alone gets to its child by yielding, and a task that runs at once knows what it is. */
static void yield_and_ask(void) {
#pragma omp parallel num_threads(2)
  {
    int done = 0, most = omp_get_max_threads();
#pragma omp task shared(done)
    ADD(done, 1);
    while (!GET(done)) {
#pragma omp taskyield
    }
#pragma omp task if (0) final(1)
    CHECK(omp_in_final() && omp_get_max_threads() == most && omp_get_level() == 1);
    CHECK(!omp_in_final());
  }
}

int main(void) {
  yield_and_ask();
  int count = 0;
#pragma omp parallel
  {
#pragma omp single
    {
      CHECK(fibonacci(17) == 1597);
#pragma omp taskgroup
      spread(6, &count);
      CHECK(count == 1093);
    }
    spread(3, &count);
#pragma omp barrier
    CHECK(count == 1093 + 40 * omp_get_num_threads());
#pragma omp barrier
#pragma omp master
    spread(4, &count);
  }
  CHECK(count == 1214 + 40 * omp_get_max_threads());

#pragma omp parallel
#pragma omp single
  {
    int threads = omp_get_max_threads();
    _Alignas(256) char large[5000] = {1, [4999] = 2};
#pragma omp task firstprivate(large)
    CHECK(large[0] == 1 && large[4999] == 2 && omp_get_max_threads() == threads);
    omp_set_num_threads(threads + 1);
#pragma omp task if (0) final(1)
    {
#pragma omp task
      CHECK(omp_in_final()), omp_set_num_threads(99);
      CHECK(omp_get_max_threads() == threads + 1 && threads_in_region(1) == 1);
    }
    CHECK(!omp_in_final());
#pragma omp taskyield
  }
}
