/* One of each reason why scaling ends. */
#include "../command/work.h"
#include <omp.h>

enum { STEP = 30000 };

static void uneven(void) {
#pragma omp parallel /* imbalance */
  work(omp_get_thread_num() == 1 ? 2 * STEP : 0);
}

static void locked(void) {
#pragma omp parallel
#pragma omp critical /* waiting */
  work(2 * STEP);
}

/* Like code that is bound by memory, it takes as long however many threads share it. */
static void saturated(void) {
#pragma omp parallel /* slower_work */
  work(2 * STEP);
}

int main(void) {
  uneven();
  work(2 * STEP);
  locked();
  saturated();
  return 0;
}
