/* Work that can run side by side does. Each wait below ends only if it does. */
#include "../check.h"

int main(void) {
  enum { COUNT = 200000 };
  const int starts[] = {0, 1, 3, 70, 5000, COUNT / 2, COUNT - 40, COUNT - 3, COUNT - 2};
  for (int round = 0; round < 27; round++) {
    int start = starts[round % 9], arrived = 0;
#pragma omp parallel for schedule(dynamic) num_threads(2 + round / 9)
    for (int i = 0; i < COUNT; i++)
      if (i == start || i == start + 1) {
        ADD(arrived, 1);
        AWAIT(GET(arrived) == 2);
      }
  }

  /* A guided loop's first chunk is well below an even share, since the early iterations may be the long ones. */
  int is_reached = 0;
#pragma omp parallel for schedule(guided) num_threads(2)
  for (int i = 0; i < COUNT; i++) {
    if (i == 0) AWAIT(GET(is_reached));
    if (i == COUNT / 3) ADD(is_reached, 1);
  }

  int ran = 0;
#pragma omp parallel num_threads(3)
#pragma omp master
  for (int round = 1; round <= 3; round++) {
    usleep(30000);
#pragma omp task
    ADD(ran, 1);
    AWAIT(GET(ran) == round);
  }

  /* A thread that takes a lock again at once does not keep it for ever. */
  int got = 0;
#pragma omp parallel num_threads(2)
  for (int first = omp_get_thread_num() == 0; !GET(got);) {
    if (!first) usleep(2000);
#pragma omp critical
    if (first) usleep(300);
    else ADD(got, 1);
  }
}
