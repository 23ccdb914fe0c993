/* The end of a taskgroup runs an urgent grandchild before an ordinary child. */
#include "../check.h"

int main(void) {
  int is_over = 0, has_urgent_run = 0, was_urgent_first = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
#pragma omp taskgroup
    {
#pragma omp task shared(has_urgent_run, was_urgent_first)
      was_urgent_first = GET(has_urgent_run);
#pragma omp task shared(has_urgent_run)
#pragma omp task shared(has_urgent_run) priority(5)
      ADD(has_urgent_run, 1);
    }
    CHECK(was_urgent_first || omp_get_num_threads() == 1);
    ADD(is_over, 1);
  } else {
    /* It takes no task, so the order is the primary thread's alone. */
    AWAIT(GET(is_over));
  }
}
