/* Work whose instructions the tests count, in pairs that should cost about the same. Only what `counted` runs is counted.
 * Usage: costs WORK NUMBER */
#include "../check.h"
#include <valgrind/callgrind.h>

static long ran;

static void changing_sizes(int unused) {
  (void)unused;
  for (int round = 0; round < 200; round++) CHECK(threads_in_region(2 + round % 3) == 2 + round % 3);
}

static void wait_for_children(int in_group) {
  for (int child = 0; child < 6; child++) {
    if (in_group) {
#pragma omp taskgroup
#pragma omp task
      ADD(ran, 1);
    } else {
#pragma omp task
      ADD(ran, 1);
#pragma omp taskwait
    }
  }
}

/* Many urgent tasks stand in line while one of them waits for its own children. */
static void urgent_parents(int priority) {
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int parent = 0; parent < 3000; parent++) {
#pragma omp task priority(priority ? 1 + parent % priority : 0)
    wait_for_children(parent % 2);
  }
  CHECK(ran == 18000);
}

static void divide(int depth, int priority) {
  ADD(ran, 1);
  for (int half = 0; half < 2 && depth > 0; half++) {
#pragma omp task priority(priority ? depth % priority : 0)
    divide(depth - 1, priority);
  }
#pragma omp taskwait
}

static void urgent_tree(int priority) {
#pragma omp parallel num_threads(2)
#pragma omp single
  divide(13, priority);
  CHECK(ran == (1 << 14) - 1);
}

static void counted(void (*work)(int), int number) {
  CALLGRIND_START_INSTRUMENTATION;
  work(number);
  CALLGRIND_STOP_INSTRUMENTATION;
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  int number = atoi(argv[2]);
  if (!strcmp(argv[1], "after_a_team_of")) {
    CHECK(threads_in_region(number) == number);
    /* The first changes may put the large team away. */
    changing_sizes(0);
    counted(changing_sizes, 0);
  } else {
    CHECK(threads_in_region(2) == 2);
    counted(strcmp(argv[1], "urgent_tree") ? urgent_parents : urgent_tree, number);
  }
}
