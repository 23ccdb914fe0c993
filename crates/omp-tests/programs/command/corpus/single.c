/* One thread prepares what all could. */
#include "../work.h"

int main(void) {
#pragma omp parallel
  {
#ifdef FIXED
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 400; i++) work(500);
#else
#pragma omp single /* serial_part */
    work(200000);
#endif
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 400; i++) work(500);
  }
}
