#include "../check.h"

enum { ROWS = 37, COLUMNS = 11 };

/* Counts the paths through a grid, which needs each cell's upper and left neighbours. */
#define WAVEFRONT(...) \
  { \
    static unsigned long paths[ROWS][COLUMNS]; \
    memset(paths, 0, sizeof paths); \
    OMP(parallel for ordered(2) __VA_ARGS__) \
    for (int i = 0; i < ROWS; i++) \
      for (int j = 0; j < COLUMNS; j++) { \
        OMP(ordered depend(sink : i - 1, j) depend(sink : i, j - 1) depend(sink : i - 1, j + 1)) \
        paths[i][j] = i && j ? paths[i - 1][j] + paths[i][j - 1] : 1; \
        OMP(ordered depend(source)) \
      } \
    CHECK(paths[ROWS - 1][COLUMNS - 1] == 4076350421UL); \
  }

int main(void) {
  for (int round = 0; round < 16; round++) {
    omp_set_schedule((omp_sched_t)(1 + round % 4), round / 4);
    int next = 0;
#pragma omp parallel for ordered schedule(runtime)
    for (int i = 0; i < 300; i++)
      if (i % 3) {
#pragma omp ordered
        CHECK(next++ == i - i / 3 - 1);
      }
    CHECK(next == 200);

    long chain = 0;
#pragma omp parallel for ordered(1) schedule(runtime)
    for (long i = 0; i < 300; i++) {
#pragma omp ordered depend(sink : i - 1)
      CHECK(chain++ == i);
#pragma omp ordered depend(source)
    }
    WAVEFRONT(schedule(runtime))
  }
  WAVEFRONT(schedule(static))
  WAVEFRONT(schedule(static, 1))

  int next = 0;
#pragma omp parallel for ordered schedule(static, 1)
  for (int i = 0; i < 100; i++) {
#pragma omp ordered
    CHECK(next++ == i && omp_get_thread_num() == i % omp_get_num_threads());
  }
}
