/* The order of tasks that a finished task leaves behind, and of those in a mutexinoutset. */
#include "../check.h"

static void leave_children(int *started) {
#pragma omp task
  for (int child = 1; child <= 5; child++) {
#pragma omp task
    CHECK(ADD(*started, 1) == child);
  }
}

static void exclude(int *inside, int *done) {
  CHECK(ADD(*inside, 1) == 1), sched_yield(), ADD(*inside, -1), ADD(*done, 1);
}

int main(void) {
  int started = 0, inside = 0, done = 0, gate = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) leave_children(&started);
  else AWAIT(GET(started) == 5);

#pragma omp parallel num_threads(3)
#pragma omp single
  {
    for (int i = 0; i < 10; i++) {
#pragma omp task depend(mutexinoutset : inside)
      exclude(&inside, &done);
    }
    /* A member of the set that is held up elsewhere holds up none that come after it. */
#pragma omp task depend(out : gate)
    AWAIT(GET(done) == 20);
#pragma omp task depend(mutexinoutset : inside) depend(in : gate)
    exclude(&inside, &done);
    for (int i = 0; i < 10; i++) {
#pragma omp task depend(mutexinoutset : inside)
      exclude(&inside, &done);
    }
#pragma omp task depend(in : inside)
    CHECK(GET(done) == 21);
  }
  (void)gate;
}
