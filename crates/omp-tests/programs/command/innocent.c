/* Time that is lost, but not where a careless profiler would say. The argument picks a case. */
#include "../check.h"
#include "work.h"
#include <sys/wait.h>

static void even(void) {
#pragma omp parallel for num_threads(2) /* even */
  for (int i = 0; i < 2; i++) work(500);
}

__attribute__((noinline)) static void shared(int microseconds) {
#pragma omp parallel num_threads(2)
  work(microseconds);
}

/* Tiny tasks that the runtime counts by itself, some with a child, and among them a long one from the same line. */
static void mostly_tiny_tasks(void) {
  static volatile int sink;
#pragma omp parallel num_threads(1)
  for (int i = 0; i < 3000000; i++) {
#pragma omp task /* mostly_tiny */
    {
      if (i == 2900000) work(300000);
      if (i % 1000 == 0) {
#pragma omp task /* child */
        (void)sink;
      }
    }
  }
}

/* Tiny tasks, a few of which end in a wait. gcc makes that last call a jump. */
static void tiny_tasks_that_wait(void) {
  static volatile int sink;
#pragma omp parallel num_threads(1)
  for (int i = 0; i < 3000000; i++) {
#pragma omp task /* ends_in_wait */
    if (i % 1000 == 0) {
#pragma omp taskgroup
      (void)sink;
    }
  }
}

/* Both constructs get one line, and the first thread comes too late for the single. */
__attribute__((noinline)) static void single_of_a_worker(void) {
  _Pragma("omp parallel num_threads(2)") { usleep(omp_get_thread_num() ? 0 : 50000); _Pragma("omp single")
    work(200000); /* worker_single */
    work(1000);
  }
}

int main(int argc, char **argv) {
  omp_lock_t lock;
  omp_init_lock(&lock);
  CHECK(argc == 2);
  even();
  if (!strcmp(argv[1], "free_lock")) {
    for (int i = 0; i < 1000000; i++) omp_set_lock(&lock), omp_unset_lock(&lock);
    usleep(100000);
  }
  if (!strcmp(argv[1], "even")) {
    for (int i = 0; i < 200; i++) even();
  }
  if (!strcmp(argv[1], "parent")) {
    if (!fork()) usleep(500000), _exit(0);
    wait(NULL); /* parent */
  }
  if (!strcmp(argv[1], "nowait")) {
#pragma omp parallel num_threads(2)
    {
#pragma omp single nowait
      work(10);
#pragma omp for
      for (int i = 0; i < 2; i++) work(i ? 200000 : 20000);
    }
  }
  if (!strcmp(argv[1], "asleep")) {
#pragma omp parallel num_threads(2)
#pragma omp single
    usleep(300000);
  }
  if (!strcmp(argv[1], "worker_single")) single_of_a_worker();
  if (!strcmp(argv[1], "short_single")) {
#pragma omp parallel num_threads(2)
    {
      work(omp_get_thread_num() ? 200000 : 20000);
#pragma omp single
      work(1);
      work(1000);
    }
  }
  if (!strcmp(argv[1], "copyprivate")) {
#pragma omp parallel num_threads(2)
    {
      int microseconds;
#pragma omp single copyprivate(microseconds)
      work(microseconds = 200000);
      work(microseconds / 1000.0);
    }
  }
  if (!strcmp(argv[1], "master")) {
#pragma omp parallel num_threads(2)
    {
#pragma omp master
      work(300000); /* master */
#pragma omp barrier
      work(1000);
    }
  }
  if (!strcmp(argv[1], "if_false")) {
#pragma omp parallel for if (argc > 2) /* if_false */
    for (int i = 0; i < 100; i++) work(2000);
  }
  if (!strcmp(argv[1], "rightly_alone")) {
    for (int i = 0; i < 10000; i++) {
#pragma omp parallel if (argc > 2)
      work(10);
    }
#pragma omp parallel if (argc > 2)
    shared(100000);
  }
  if (!strcmp(argv[1], "tiny_tasks")) mostly_tiny_tasks();
  if (!strcmp(argv[1], "tiny_waits")) tiny_tasks_that_wait();
  if (!strcmp(argv[1], "exec")) {
    shared(200000);
    execl(argv[0], argv[0], "nothing", NULL);
  }
  if (!strcmp(argv[1], "callers")) {
    shared(300000); /* long_call */
    shared(100000); /* short_call */
  }
  even();
}
