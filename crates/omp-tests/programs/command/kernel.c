/* A library whose one region serves every caller. */
#include "work.h"

void kernel(int microseconds) {
#pragma omp parallel num_threads(2)
  work(microseconds);
}
