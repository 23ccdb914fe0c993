#include "../check.h"

int main(void) {
  int runs = 0, unwaited = 0, masked = 0, sections[3] = {0}, last = 0;
#pragma omp parallel
  for (int round = 0; round < 200; round++) {
    int copied = -1;
#pragma omp single nowait
    ADD(unwaited, 1);
#pragma omp single copyprivate(copied)
    copied = runs++;
    CHECK(copied == round);
#pragma omp master
    CHECK(omp_get_thread_num() == 0 && ADD(masked, 1));
#pragma omp masked filter(1)
    CHECK(omp_get_thread_num() == 1 && ADD(masked, 1));
#pragma omp sections lastprivate(last)
    {
#pragma omp section
      last = ++sections[0];
#pragma omp section
      last = ++sections[1];
#pragma omp section
      last = -++sections[2];
    }
    CHECK(last == -round - 1 && sections[0] == round + 1 && sections[1] == round + 1);
  }
  CHECK(unwaited == 200 && masked == (omp_get_max_threads() > 1 ? 400 : 200));
}
