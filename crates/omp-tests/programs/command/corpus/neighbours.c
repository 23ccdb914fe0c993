/* Each thread has counters of its own, beside those of the next. In the twin they lie a cache line apart. */
#include <omp.h>

#ifdef FIXED
enum { ROOM = 32 };
#else
enum { ROOM = 4 };
#endif

static _Alignas(128) int counts[1024][ROOM];

int main(void) {
#pragma omp parallel for schedule(dynamic)
  for (unsigned block = 0; block < 6000; block++) {
    int *own = counts[omp_get_thread_num()];
    for (unsigned i = 0; i < 100000; i++) own[(i ^ block) % 4]++; /* false_sharing */
  }
  return counts[0][0] + counts[1][0] < 1;
}
