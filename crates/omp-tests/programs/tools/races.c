/* Without an argument, race-free through every kind of synchronization. With one, the race of that number. */
#include "../check.h"

static int shared, cells[64];

static void race(int kind) {
#pragma omp parallel num_threads(2)
  if (kind == 0) {
    shared++;
  } else if (kind == 1) {
#pragma omp for nowait
    for (int i = 0; i < 64; i++) cells[i] = i;
    CHECK(cells[32 - 32 * omp_get_thread_num()] >= 0);
  } else {
#pragma omp single
    for (int i = 0; i < 2; i++) {
#pragma omp task depend(in : cells[0])
      {
        __atomic_add_fetch(&cells[1], 1, __ATOMIC_RELAXED);
        AWAIT(__atomic_load_n(&cells[1], __ATOMIC_RELAXED) == 2);
        /* ThreadSanitizer can miss two accesses in the same instant. */
        if (i) usleep(1000);
        shared++;
      }
    }
  }
}

int main(int argc, char **argv) {
  if (argc > 1) return race(argv[1][0] - '0'), 0;
  int sum = 0;
  omp_lock_t lock;
  omp_init_lock(&lock);
  for (int threads = 2; threads < 8; threads += 2) {
    shared++;
#pragma omp parallel num_threads(threads)
    {
#pragma omp critical
      shared++;
#pragma omp barrier
      omp_set_lock(&lock), shared++, omp_unset_lock(&lock);
#pragma omp for schedule(dynamic) reduction(+ : sum)
      for (int i = 0; i < 64; i++) sum += ++cells[i];
#pragma omp for ordered schedule(static, 1)
      for (int i = 0; i < 64; i++) {
#pragma omp ordered
        shared += cells[63 - i];
      }
      int copied;
#pragma omp single copyprivate(copied)
      {
        for (int i = 0; i < 30; i++) {
#pragma omp task depend(inout : shared)
          shared++, usleep(50);
        }
#pragma omp taskwait
#pragma omp taskgroup
#pragma omp task
#pragma omp task
        usleep(500), shared++;
        copied = shared;
      }
#pragma omp master
#pragma omp task
      shared += copied;
    }
  }
  CHECK(sum == 384);
}
