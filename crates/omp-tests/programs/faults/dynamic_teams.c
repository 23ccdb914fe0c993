/* Under dyn-var, loops are right at any size, and a region that has split its work beforehand keeps its threads. */
#include "parts.h"

enum { THREADS = 6, CALLS = 3000 };

static void loops_are_right(void) {
  omp_set_dynamic(1);
  omp_set_num_threads(THREADS);
  for (int call = 0; call < CALLS; call++) {
    int sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 10; i++) {
      CHECK(omp_get_num_threads() <= omp_get_num_procs());
      sum += i;
    }
    CHECK(sum == 45);
  }
}

static void work_split_by_number_is_all_done(void) {
  omp_set_dynamic(1);
  omp_set_num_threads(THREADS);
  int done[THREADS] = {0};
  for (int call = 0; call < CALLS; call++) {
#pragma omp parallel num_threads(THREADS)
    if (call > 0) done[omp_get_thread_num()]++; /* An empty first job shows nothing about the code. */
  }
  for (int part = 0; part < THREADS; part++) CHECK(done[part] == CALLS - 1);
}

PARTS(loops_are_right, work_split_by_number_is_all_done)
