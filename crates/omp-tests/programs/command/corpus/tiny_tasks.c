/* A task for each element. */
#include "../work.h"

#ifdef FIXED
enum { GRAIN = 20000 };
#else
enum { GRAIN = 1 };
#endif

int main(void) {
#pragma omp parallel
#pragma omp single
  {
    for (int i = 0; i < 400; i++) {
#pragma omp task
      work(500);
    }
#pragma omp taskwait
    for (int first = 0; first < 4000000; first += GRAIN) {
#pragma omp task /* fine_tasks */
      for (volatile int i = 0; i < GRAIN; i++) {}
    }
  }
}
