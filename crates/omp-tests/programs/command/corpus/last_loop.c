/* The uneven loop ends its region, so it has no barrier of its own. */
#include "../work.h"

int main(void) {
#pragma omp parallel
  {
#pragma omp for
    for (int i = 0; i < 200; i++) work(400);
#pragma omp for schedule(SCHEDULE) /* imbalance */
    for (int i = 0; i < 400; i++) {
      int microseconds = i < 200 ? 100 : 1500;
      work(microseconds);
    }
  }
}
