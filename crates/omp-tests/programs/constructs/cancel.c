#include "../check.h"

int main(void) {
  CHECK(omp_get_cancellation());
  for (int round = 0; round < 20; round++) {
    int after = 0, ran = 0;
#pragma omp parallel
    {
#pragma omp cancel parallel if (omp_get_thread_num() == round % omp_get_num_threads())
#pragma omp barrier
      ADD(after, 1);
    }
    CHECK(after == 0);

#pragma omp parallel
    {
#pragma omp for schedule(dynamic)
      for (long i = 0; i < 1L << 50; i++) {
#pragma omp cancel for if (i == 500)
#pragma omp cancellation point for
      }
#pragma omp sections
      {
#pragma omp section
        {
#pragma omp cancel sections
          CHECK(!"reached");
        }
      }
      /* What follows a cancelled construct is whole. */
#pragma omp for schedule(dynamic) reduction(+ : after)
      for (int i = 0; i < 1000; i++) after++;
#pragma omp single
#pragma omp taskgroup
      {
#pragma omp task depend(out : ran)
        {
#pragma omp cancel taskgroup
        }
#pragma omp task depend(in : ran)
        ADD(ran, 1);
      }
    }
    CHECK(after == 1000 && ran == 0);
  }
}
