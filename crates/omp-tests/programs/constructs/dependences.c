#include "../check.h"

int main(void) {
#pragma omp parallel
#pragma omp single
  {
    int value = 0, readers = 0, inside = 0, other = 0;
    for (int round = 0; round < 60; round++) {
#pragma omp task depend(inout : value) shared(value, readers) if (round % 7)
      CHECK(value++ == 4 * round && readers == 20 * round);
      for (int member = 0; member < 3; member++) {
#pragma omp task depend(mutexinoutset : value, other) shared(value, inside)
        CHECK(ADD(inside, 1) == 1), value++, sched_yield(), ADD(inside, -1);
      }
      for (int reader = 0; reader < 20; reader++) {
#pragma omp task depend(in : value) shared(value, readers)
        CHECK(value == 4 * round + 4), ADD(readers, 1);
      }
    }
    omp_depend_t object;
#pragma omp depobj(object) depend(inout : value)
#pragma omp task depend(depobj : object) shared(value, readers)
    value = readers;
#pragma omp taskwait depend(in : value)
    CHECK(value == 1200 && other == 0);
#pragma omp depobj(object) destroy
  }
}
