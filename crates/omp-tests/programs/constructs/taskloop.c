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

    /* Tasks that are made later still get the values that the construct met, and taskwait waits for all. */
    static int runs[5000];
    int value = 1;
#pragma omp taskloop nogroup grainsize(1) firstprivate(value) shared(runs)
    for (int i = 0; i < 5000; i++) runs[i] += value++;
    value = 7;
#pragma omp taskwait
    for (int i = 0; i < 5000; i++) CHECK(runs[i] == 1 && value == 7);

    /* However long one task takes, the team reaches all the others, and nested loops. */
    for (int slow = 0; slow < 200 && omp_get_num_threads() > 1; slow += 66) {
      int others = 0;
#pragma omp taskloop grainsize(1) shared(others)
      for (int i = 0; i < 200; i++) {
        if (i == slow) AWAIT(GET(others) == 199 * 10);
#pragma omp taskloop grainsize(1) shared(others)
        for (int j = 0; j < 10; j++) ADD(others, i != slow);
      }
    }
  }
}
