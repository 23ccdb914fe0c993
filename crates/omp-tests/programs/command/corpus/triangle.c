/* Each row costs more than the one before. */
#include "../work.h"

int main(void) {
#pragma omp parallel for schedule(SCHEDULE) /* imbalance */
  for (int row = 0; row < 400; row++) work(row * 5);
}
