/* A benchmark program lists its rows, or measures the one that its argument names. Lower is better. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct row {
  const char *name;
  /* Does its operation `count` times; or, in a row that measures by itself, gives its figure. */
  void (*repeat)(long count);
  double (*measure)(void);
};

static inline double seconds_on(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline double now(void) { return seconds_on(CLOCK_MONOTONIC); }

/* A wrong result fails the row. */
static inline void expect(int holds) {
  if (!holds) exit(1);
}

/* Work that no compiler removes: about a nanosecond for each step. */
static inline void work(long steps) {
  for (volatile long step = 0; step < steps * 2; step = step + 1) {}
}

static inline int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Nanoseconds for each operation: the median of five runs of at least 5 ms, after a warm-up. */
static inline double time_of(void (*repeat)(long)) {
  double samples[5];
  long count = 1;
  for (double began = now();;) {
    double start = now();
    repeat(count);
    if (now() - start < 5e-3) count *= 2;
    else if (now() - began > 40e-3) break;
  }
  for (int sample = 0; sample < 5; sample++) {
    double start = now();
    repeat(count);
    samples[sample] = (now() - start) * 1e9 / (double)count;
  }
  qsort(samples, 5, sizeof *samples, ascending);
  return samples[2];
}

static inline int run(const struct row *rows, size_t count, const char *wanted) {
  for (const struct row *row = rows; row < rows + count; row++) {
    if (!wanted) puts(row->name);
    else if (!strcmp(wanted, row->name)) printf("%f\n", row->repeat ? time_of(row->repeat) : row->measure());
  }
  return 0;
}

#define TIMED(group, name) {#group "/" #name, name, NULL}
#define MEASURED(group, name) {#group "/" #name, NULL, name}
#define ROWS(...) \
  static const struct row rows[] = {__VA_ARGS__}; \
  int main(int argc, char **argv) { return run(rows, sizeof rows / sizeof *rows, argc > 1 ? argv[1] : NULL); }
#define OMP(...) _Pragma(#__VA_ARGS__)
#define REPEAT for (long round = 0; round < count; round++)
/* The compiler may not drop a construct around this. */
#define NOTHING __asm__ volatile("")
#define IN_TEAM(name, ...) static void name(long count) { OMP(omp parallel) REPEAT { __VA_ARGS__ } }
#define BY_ONE(name, ...) static void name(long count) { OMP(omp parallel) OMP(omp single) REPEAT { __VA_ARGS__ } }
#define GRAINS(name, fine, coarse) \
  static void name##_fine(long count) { REPEAT fine; } \
  static void name##_coarse(long count) { REPEAT coarse; }
#define BOTH(name) {"fine/" #name, name##_fine, NULL}, {"coarse/" #name, name##_coarse, NULL}
