/* Where the compiler leaves the order to the runtime, a static sum has the same bits however threads are delayed.
 * A team of up to four keeps an order at the end of a region only if it is asked to. */
#include "../check.h"

static double sum(int threads, int seed) {
  double total = 0.1;
#pragma omp parallel for num_threads(threads) schedule(static) reduction(+ : total)
  for (int i = 0; i < threads; i++) usleep((i * 7 + seed * 3) % 5 * 300), total += (i % 2 ? 1e15 : -1e15) / (i + 3) + 0.3;
  return total;
}

int main(void) {
  for (int threads = getenv("KMP_DETERMINISTIC_REDUCTION") ? 2 : 5; threads < 20; threads += threads < 6 ? 1 : 6)
    for (int seed = 1; seed < 5; seed++) {
      double difference = sum(threads, seed) - sum(threads, 0);
#ifdef __clang__
      CHECK(difference == 0);
#endif
      CHECK(difference > -1 && difference < 1);
    }
}
