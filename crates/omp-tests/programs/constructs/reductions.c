#include "../check.h"

typedef struct { int low, high; } Range;
static Range merge(Range a, Range b) { return (Range){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high}; }
#pragma omp declare reduction(span:Range : omp_out = merge(omp_out, omp_in)) initializer(omp_priv = omp_orig)

int main(void) {
  for (int round = 0; round < 100; round++) {
    long sum = 5, unwaited = 0, counts[4] = {0};
    Range range = {50, 50};
#pragma omp parallel
    {
#pragma omp for reduction(+ : sum, counts) reduction(span : range)
      for (int i = 0; i < 100; i++) sum += i, counts[i % 4]++, range = merge(range, (Range){i, i});
      CHECK(sum == 4955 && counts[3] == 25 && range.low == 0 && range.high == 99);
#pragma omp for reduction(+ : unwaited) nowait
      for (int i = 0; i < 100; i++) unwaited++;
    }
    CHECK(unwaited == 100);
  }

  int prefix[200], total = 0;
#pragma omp parallel for reduction(inscan, + : total)
  for (int i = 0; i < 200; i++) {
    total += i;
#pragma omp scan inclusive(total)
    prefix[i] = total;
  }
  for (int i = 0; i < 200; i++) CHECK(prefix[i] == i * (i + 1) / 2);
}
