/* Prints the processors that the kernel allows each member, such as "0+1 1 ". */
#include "../check.h"

int main(void) {
#pragma omp parallel
#pragma omp for ordered schedule(static, 1)
  for (int member = 0; member < omp_get_num_threads(); member++) {
    cpu_set_t mask;
    usleep(10000);
    CHECK(!sched_getaffinity(0, sizeof mask, &mask));
#pragma omp ordered
    for (int cpu = 0, left = CPU_COUNT(&mask); left > 0; cpu++)
      if (CPU_ISSET(cpu, &mask)) printf("%d%c", cpu, --left ? '+' : ' ');
  }
}
