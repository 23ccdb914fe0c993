#include "../check.h"

int main(void) {
  static int rounds[512];
#pragma omp parallel
  for (int round = 1; round < 600; round++) {
    rounds[omp_get_thread_num()] = round;
    /* Long enough for the others to fall asleep. */
    if (round % 200 == 0 && omp_get_thread_num() == round % omp_get_num_threads()) usleep(10000);
#pragma omp barrier
    for (int mate = 0; mate < omp_get_num_threads(); mate++) CHECK(rounds[mate] == round);
#pragma omp barrier
  }
}
