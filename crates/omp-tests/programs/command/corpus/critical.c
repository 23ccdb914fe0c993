/* The work is done inside the critical section. */
#include "../work.h"

int main(void) {
  int done = 0;
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 400; i++) {
#ifdef FIXED
    work(800);
#endif
#pragma omp critical /* hot_lock */
    {
#ifndef FIXED
      work(800);
#endif
      done++;
    }
  }
  return done != 400;
}
