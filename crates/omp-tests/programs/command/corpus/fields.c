/* Threads keep their progress in small records on the heap. The twin stores it once for each block. */
#include <omp.h>
#include <stdlib.h>

struct progress {
  volatile unsigned steps;
  unsigned state;
};

int main(void) {
  struct progress *all = aligned_alloc(64, 1024 * sizeof *all);
  for (int i = 0; i < 1024; i++) all[i] = (struct progress){0, 1};
#pragma omp parallel for schedule(dynamic)
  for (int block = 0; block < 10000; block++) {
    struct progress *own = &all[omp_get_thread_num()];
#ifdef FIXED
    struct progress copy = *own;
    for (int i = 0; i < 100000; i++) copy.steps += i;
    *own = copy;
#else
    for (int i = 0; i < 100000; i++) own->steps += i; /* false_sharing */
#endif
  }
  free(all);
}
