/* Entry points and ways of calling that today's compilers seldom use. */
#include "../check.h"

void GOMP_parallel_start(void (*)(void *), void *, unsigned);
void GOMP_parallel_end(void);
/* The flag is a bool, whose upper bits gcc does not clear. */
void GOMP_task(void (*)(void *), void *, void *, long, long, unsigned dirty_flag, unsigned, void *, int, void *);
int __kmpc_barrier_master(void *, int), __kmpc_barrier_master_nowait(void *, int);
void __kmpc_end_barrier_master(void *, int);
void __kmpc_push_num_threads_list(void *, int, unsigned, const int *);
void __kmpc_fork_call(void *, int, void (*)(void), ...);
int acc_get_num_devices(int);

static int runs, phase;

static void count(void *unused) { (void)unused, ADD(runs, 1); }

/* Follows the first member down through the levels. */
static void expect_sizes(const int *sizes) {
  CHECK(omp_get_num_threads() == *sizes);
  if (omp_get_thread_num() == 0 && sizes[1]) {
#pragma omp parallel
    expect_sizes(sizes + 1);
  }
}

static void under_a_list(void) { expect_sizes((const int[]){2, 4, 1, 3, 3, 3, 0}); }

int main(int argc, char **argv) {
  (void)argv;
  if (argc > 1) return acc_get_num_devices(0);
  GOMP_parallel_start(count, NULL, 3);
  count(NULL);
  GOMP_parallel_end();
  CHECK(runs == 3);
#pragma omp parallel num_threads(3)
  {
    if (__kmpc_barrier_master(NULL, 0)) {
      GOMP_task(count, NULL, NULL, 0, 1, 0xff00, 0, NULL, 0, NULL);
      phase = runs;
      __kmpc_end_barrier_master(NULL, 0);
    }
    CHECK(phase == 4 && __kmpc_barrier_master_nowait(NULL, 0) == (omp_get_thread_num() == 0));
  }

  /* A num_threads list replaces that of OMP_NUM_THREADS for one region. */
  __kmpc_push_num_threads_list(NULL, 0, 4, (const int[]){2, 4, 1, 3});
  __kmpc_fork_call(NULL, 0, under_a_list);
  expect_sizes((const int[]){1, 5, 2, 2, 2, 2, 6, 6, 0});
}
