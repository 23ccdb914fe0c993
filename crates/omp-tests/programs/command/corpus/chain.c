/* Each task names the whole array, and touches one element. */
#include "../work.h"

#ifdef FIXED
#define NAMED(i) (i)
#else
#define NAMED(i) 0
#endif

int main(void) {
  static int cells[400];
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 400; i++) {
#pragma omp task depend(inout : cells[NAMED(i)]) /* dependence_chain */
    work(800), cells[i]++;
  }
  return cells[0] != 1;
}
