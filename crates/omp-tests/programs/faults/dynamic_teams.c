/* Under dyn-var a team is trimmed to the cores, and no further. */
#include "parts.h"

enum { CALLS = 3000 };

static void large_teams_get_the_cores(void) {
  omp_set_dynamic(1);
  for (int call = 0; call < CALLS; call++) CHECK(threads_in_region(omp_get_num_procs() + 4) == omp_get_num_procs());
}

/* A BLAS does this. */
static void iterations_may_wait_for_each_other(void) {
  omp_set_dynamic(1);
  for (int call = 0; call < CALLS; call++) {
    int threads = omp_get_max_threads(), arrived = 0;
#pragma omp parallel for schedule(static)
    for (int i = 0; i < threads; i++) {
      ADD(arrived, 1);
      AWAIT(GET(arrived) == threads);
    }
  }
}

static void nested_teams_keep_their_size(void) {
  omp_set_dynamic(1);
  omp_set_max_active_levels(2);
  int threads = omp_get_max_threads();
#pragma omp parallel num_threads(2)
  for (int call = 0; call < 100; call++) CHECK(threads_in_region(threads) == threads);
}

PARTS(large_teams_get_the_cores, iterations_may_wait_for_each_other, nested_teams_keep_their_size)
