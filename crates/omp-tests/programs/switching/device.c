/* Has OpenACC or device code, as the compiler's options say. */
#include <stdio.h>

int report(void) {
  int sum = 0;
#ifdef _OPENACC
#pragma acc parallel loop reduction(+ : sum)
#else
#pragma omp target teams distribute reduction(+ : sum)
#endif
  for (int i = 0; i < 10; i++) sum += i;
  return printf("sum %d\n", sum);
}

int main(void) { report(); }
