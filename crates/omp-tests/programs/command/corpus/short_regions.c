/* The inner loop is the parallel one. */
#include "../work.h"

static volatile int cells[2][64];

int main(void) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 400; i++) work(500);
#ifdef FIXED
#pragma omp parallel for
  for (int row = 0; row < 2; row++)
    for (int step = 0; step < 300000; step++) cells[row][0]++;
#else
  for (int step = 0; step < 300000; step++) {
#pragma omp parallel for /* short_regions */
    for (int row = 0; row < 2; row++) cells[row][0]++;
  }
#endif
}
