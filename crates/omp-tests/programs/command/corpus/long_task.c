/* One task outlasts all the others. */
#include "../work.h"

#ifdef FIXED
enum { PIECES = 300 };
#else
enum { PIECES = 1 };
#endif

int main(void) {
#pragma omp parallel
#pragma omp single
  {
    for (int i = 0; i < PIECES; i++) {
#pragma omp task /* few_tasks */
      work(300000.0 / PIECES);
    }
    for (int i = 0; i < 50; i++) {
#pragma omp task
      work(500);
    }
  }
}
