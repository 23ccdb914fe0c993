/* Built twice with -DNAME, it gives two plugins that differ only in their names. */
#include "work.h"

__attribute__((noinline)) static void NAME(int microseconds) {
#pragma omp parallel num_threads(2)
  work(microseconds);
}

void run(int microseconds) { NAME(microseconds); }
