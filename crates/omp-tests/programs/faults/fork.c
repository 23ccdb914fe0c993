/* Children run regions, whatever the parent's threads were doing at the fork. */
#include "../check.h"
#include <pthread.h>
#include <sys/wait.h>

static int stop;

static int busy(int size) {
  int count = 0;
#pragma omp parallel num_threads(size)
#pragma omp task shared(count)
#pragma omp critical
  count++;
  return count;
}

static void *churn(void *unused) {
  for (int size = 0; !GET(stop); size++) busy(size % 4 + 1);
  return unused;
}

static void expect(pid_t child, int wanted) {
  int status;
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == wanted);
}

int main(void) {
  pthread_t other;
  CHECK(!pthread_create(&other, NULL, churn, NULL));
  omp_set_num_threads(5);
  for (int round = 0; round < 100; round++) {
    pid_t child = fork();
    if (!child) _exit(busy(omp_get_max_threads()));
    expect(child, 5);
    CHECK(busy(3) == 3);
  }
  ADD(stop, 1);
  pthread_join(other, NULL);

  /* A child that is born inside a region leaves it alone. */
  pid_t child = -1;
#pragma omp parallel
  {
#pragma omp master
    child = fork();
#pragma omp barrier
  }
  if (!child) exit(busy(4));
  expect(child, 4);
}
