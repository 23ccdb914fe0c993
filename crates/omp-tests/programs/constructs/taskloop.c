#include "../check.h"

/* Each task has its own `first`, so the iterations that find it unset count the tasks. */
#define TASKS(...) \
  ({ \
    int tasks = 0, first = 1, last = 0; \
    long sum = 0; \
    OMP(taskloop shared(tasks) firstprivate(first) lastprivate(last) reduction(+ : sum) __VA_ARGS__) \
    for (int i = 300; i > 0; i -= 3) ADD(tasks, first), first = 0, sum += i, last = i; \
    CHECK(sum == 15150 && last == 3); \
    tasks; \
  })

int main(void) {
#pragma omp parallel
#pragma omp single
  {
    CHECK(TASKS(num_tasks(7)) == 7 && TASKS(num_tasks(1000)) == 100);
    CHECK(TASKS(grainsize(30)) == 3 && TASKS(grainsize(strict : 30)) == 4);
    CHECK(TASKS(if (0)) >= 1);
    unsigned long long seen = 0;
#pragma omp taskloop nogroup shared(seen)
    for (unsigned long long i = -40ULL; i < -1ULL; i++) ADD(seen, 1);
#pragma omp taskwait
    CHECK(seen == 39);
  }
}
