/* gcc gives both calls into the runtime the same line. */
#include "../work.h"

int main(void) {
  for (int step = 0; step < 4; step++) {
#pragma omp parallel for schedule(SCHEDULE) /* imbalance */
    for (int i = 0; i < 100; i++) work(i < 50 ? 1500 : 100);
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 100; i++) work(200);
  }
}
