/* A library whose one region serves every caller. */
#include "work.h"

void short_kernel(void) {
#pragma omp parallel num_threads(2)
  work(20);
}

void kernel(int microseconds) {
#pragma omp parallel num_threads(2)
  work(microseconds);
}
