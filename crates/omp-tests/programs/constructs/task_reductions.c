#include "../check.h"

int main(void) {
  long sum = 1, product = 1, region = 0, loop = 0;
#pragma omp parallel
#pragma omp single
#pragma omp taskgroup task_reduction(+ : sum) task_reduction(* : product)
  for (int i = 0; i < 1000; i++) {
#pragma omp task in_reduction(+ : sum) in_reduction(* : product)
    {
      product *= i % 100 ? 1 : 2;
#pragma omp task in_reduction(+ : sum)
      sum += i;
    }
  }
  CHECK(sum == 499501 && product == 1024);

#pragma omp parallel reduction(task, + : region)
  {
#pragma omp task in_reduction(+ : region)
    region += 2;
  }
#pragma omp parallel
#pragma omp for reduction(task, + : loop) schedule(dynamic)
  for (int i = 0; i < 100; i++) {
#pragma omp task in_reduction(+ : loop)
    loop += i;
  }
  CHECK(region == 2 * omp_get_max_threads() && loop == 4950);
}
