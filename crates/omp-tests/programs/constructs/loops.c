/* Seeded loops at the limits of each integer type, under each schedule: each iteration runs once. */
#include "../check.h"
#include <limits.h>

enum { MOST = 3000 };
static int runs[MOST];

static void check_runs(unsigned long count) {
  for (unsigned long index = 0; index < MOST; index++) CHECK(runs[index] == (index < count));
  memset(runs, 0, sizeof runs);
}

#define BOTH_WAYS(Type, LOWEST, HIGHEST, ...) \
  { \
    unsigned long room = ((unsigned long)(HIGHEST) - (unsigned long)(LOWEST)) / 4; \
    unsigned long count = lrand48() % (round % 3 ? 40 : MOST), step = round % 4 ? 1 + lrand48() % 3 : room / (count + 2); \
    Type high = (HIGHEST) - step, first = high - count * step, low = (LOWEST) + step, top = low + count * step, last = 0; \
    /* Without iterations, gcc has every thread store the last value. */ \
    OMP(parallel for lastprivate(last) if(count > 0) __VA_ARGS__) \
    for (Type i = first; i < high; i += (Type)step) ADD(runs[(unsigned long)(i - first) / step], 1), last = i; \
    CHECK(count == 0 || last == (Type)(high - step)); \
    check_runs(count); \
    /* gcc 16 itself gets a variable step down wrong for `unsigned`. */ \
    if (sizeof(Type) == 4 && (LOWEST) == 0) top = low, count = 0; \
    OMP(parallel for __VA_ARGS__) \
    for (Type i = top; i > low; i -= (Type)step) ADD(runs[(unsigned long)(top - i) / step], 1); \
    check_runs(count); \
  }
#define EACH_TYPE(...) \
  BOTH_WAYS(int, INT_MIN, INT_MAX, __VA_ARGS__) \
  BOTH_WAYS(unsigned, 0U, UINT_MAX, __VA_ARGS__) \
  BOTH_WAYS(long, LONG_MIN, LONG_MAX, __VA_ARGS__) \
  BOTH_WAYS(unsigned long long, 0ULL, ULLONG_MAX, __VA_ARGS__)

int main(void) {
  const int chunks[] = {1, 2, 7, 100, INT_MAX / 2, INT_MAX};
  for (int round = 0; round < 48; round++) {
    int chunk = chunks[lrand48() % 6];
    omp_set_schedule((omp_sched_t)(1 + lrand48() % 4), round % 5 ? chunk : 0);
    EACH_TYPE(schedule(runtime))
    EACH_TYPE(schedule(static))
    EACH_TYPE(schedule(static, chunk % 128))
    EACH_TYPE(schedule(dynamic, chunk))
    EACH_TYPE(schedule(guided, chunk))
  }

  /* A thread may run any number of loops ahead, and monotonic chunks rise. */
  int finished = 0;
#pragma omp parallel
  {
    if (omp_get_thread_num() > 0) AWAIT(GET(finished));
    for (int loop = 0; loop < 100; loop++) {
      int previous = -1;
#pragma omp for schedule(monotonic : dynamic) nowait
      for (int i = 0; i < 30; i++) CHECK(i > previous), previous = i, ADD(runs[loop * 30 + i], 1);
    }
    ADD(finished, 1);
  }
  check_runs(MOST);

#pragma omp parallel for schedule(static, 2)
  for (int i = 0; i < 100; i++) CHECK(omp_get_thread_num() == i / 2 % omp_get_num_threads());
}
