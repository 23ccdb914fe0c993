/* One of two loops was left serial. */
#include "../work.h"

int main(void) {
  double sum = 0;
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 200; i++) work(500);
#ifdef FIXED
#pragma omp parallel for schedule(dynamic, 100000) reduction(+ : sum)
#endif
  for (long i = 1; i < 200000000; i++) sum += 1.0 / (double)i; /* serial_part */
  return sum < 1;
}
