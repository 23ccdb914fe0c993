/* Repeats one cheap thing, and prints the nanoseconds that each took. */
#include "../check.h"

static volatile int sink;

static void lock_and_unlock(long count) {
  omp_lock_t lock;
  omp_init_lock(&lock);
  for (long i = 0; i < count; i++) omp_set_lock(&lock), omp_unset_lock(&lock);
}

static void make_tasks(long count) {
#pragma omp parallel
#pragma omp single
  for (long i = 0; i < count; i++) {
#pragma omp task
    (void)sink;
  }
}

static void run_regions(long count) {
  for (long i = 0; i < count; i++) {
#pragma omp parallel
    for (double end = omp_get_wtime() + 20e-6; omp_get_wtime() < end;) {}
  }
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  long count = strtol(argv[2], NULL, 10);
  run_regions(1);
  double began = omp_get_wtime();
  if (!strcmp(argv[1], "locks")) lock_and_unlock(count);
  if (!strcmp(argv[1], "tasks")) make_tasks(count);
  if (!strcmp(argv[1], "regions")) run_regions(count);
  printf("%f", (omp_get_wtime() - began) * 1e9 / (double)count);
}
