/* kmp_set_defaults leaves what the program has set, unless it names that setting. */
#include "../check.h"

void kmp_set_defaults(const char *);

static void check_what_was_set(int threads) {
  omp_sched_t kind;
  int chunk;
  omp_get_schedule(&kind, &chunk);
  CHECK(kind == omp_sched_guided && chunk == 7);
  CHECK(omp_get_max_threads() == threads && omp_get_max_active_levels() == 3 && omp_get_default_device() == 2);
  CHECK(omp_get_max_teams() == 6 && omp_get_teams_thread_limit() == 9);
  CHECK(omp_get_default_allocator() == omp_low_lat_mem_alloc);
}

int main(void) {
  omp_set_num_threads(5);
  omp_set_schedule(omp_sched_guided, 7);
  omp_set_max_active_levels(3);
  omp_set_default_device(2);
  omp_set_num_teams(6);
  omp_set_teams_thread_limit(9);
  omp_set_default_allocator(omp_low_lat_mem_alloc);
  kmp_set_defaults("KMP_BLOCKTIME=0");
  check_what_was_set(5);
  kmp_set_defaults("OMP_NUM_THREADS=11");
  check_what_was_set(11);
  omp_set_num_threads(4);
  kmp_set_defaults("OMP_DYNAMIC=true");
  check_what_was_set(4);
  CHECK(omp_get_dynamic());
}
