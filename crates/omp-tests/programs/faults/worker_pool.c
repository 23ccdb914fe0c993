/* Idle workers serve any team, so a process has about as many threads as were ever busy at once.
 * Runs under OMP_THREAD_LIMIT=24. */
#include "parts.h"
#include <pthread.h>

/* Threads on their way out, and a runtime's own helpers. */
enum { LIMIT = 24, SLACK = 8 };

/* The path down to each leaf is another, and so are the sizes of the teams on it. */
static long leaves(unsigned path, int depth) {
  if (depth == 0) return 1;
  long count = 0;
#pragma omp parallel for num_threads(2 + path % 2) reduction(+ : count)
  for (int branch = 0; branch < 3; branch++)
    if (branch != (int)(path / 2 % 3)) count += leaves((path * 2654435761U >> 7) + branch, depth - 1);
  return count;
}

static void recursion_keeps_to_the_thread_limit(void) {
  omp_set_max_active_levels(64);
  for (unsigned round = 0; round < 30; round++) CHECK(leaves(round, 7) == 128);
  CHECK(process_status("Threads") <= LIMIT + SLACK);
}

static void members_that_fork_in_turn_share_workers(void) {
  omp_set_max_active_levels(2);
#pragma omp parallel for ordered schedule(static, 1) num_threads(8)
  for (int turn = 0; turn < 32; turn++) {
#pragma omp ordered
    CHECK(threads_in_region(6) == 6);
  }
  CHECK(process_status("Threads") <= 8 + 5 + SLACK);
}

static void tasks_that_fork_share_workers(void) {
  int chain = 0;
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(8)
  for (int turn = 0; turn < 8; turn++) {
    if (omp_get_thread_num() == turn) {
#pragma omp task if (turn % 2) shared(chain)
      chain += threads_in_region(6);
    }
#pragma omp barrier
  }
  CHECK(chain == 48 && process_status("Threads") <= 8 + 5 + SLACK);
}

static void inner_teams_use_what_a_large_team_left(void) {
  omp_set_max_active_levels(2);
  CHECK(threads_in_region(LIMIT) == LIMIT);
#pragma omp parallel num_threads(2)
  CHECK(threads_in_region(LIMIT / 2) == LIMIT / 2);
  CHECK(threads_in_region(LIMIT) == LIMIT);
  CHECK(process_status("Threads") <= LIMIT + SLACK);
}

static int own_number;
#pragma omp threadprivate(own_number)

static void *fork_elsewhere(void *unused) {
#pragma omp parallel num_threads(6)
  own_number = -1;
  return unused;
}

/* Neither inner teams nor another application thread may disturb the workers whose data has to persist. */
static void threadprivate_data_persists(void) {
  omp_set_max_active_levels(2);
  for (int threads = 7; threads > 1; threads -= 2) {
#pragma omp parallel num_threads(threads)
    own_number = 100 * threads + omp_get_thread_num();
    for (int round = 0; round < 10; round++) {
      pthread_t other;
      CHECK(!pthread_create(&other, NULL, fork_elsewhere, NULL) && !pthread_join(other, NULL));
#pragma omp parallel num_threads(threads)
      {
        CHECK(own_number == 100 * threads + omp_get_thread_num());
#pragma omp parallel num_threads(1 + round % 3)
        if (omp_get_thread_num() > 0) own_number = -1;
      }
    }
  }
}

PARTS(recursion_keeps_to_the_thread_limit, members_that_fork_in_turn_share_workers, tasks_that_fork_share_workers,
      inner_teams_use_what_a_large_team_left, threadprivate_data_persists)
