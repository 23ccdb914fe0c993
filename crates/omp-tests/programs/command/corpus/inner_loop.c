/* The second loop of a region is uneven. */
#include "../work.h"

int main(void) {
#pragma omp parallel
  {
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 200; i++) work(400);
#pragma omp for schedule(SCHEDULE) /* imbalance */
    for (int i = 0; i < 400; i++) {
      int microseconds = i < 200 ? 100 : 1500;
      work(microseconds);
    }
    work(100);
  }
}
