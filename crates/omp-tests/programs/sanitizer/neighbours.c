/* A task races with its parent on one of two variables that share eight bytes. A second argument mends that. The program
   has no thread-local variables, so the thread's number cannot have been stored in one. */
#include "../check.h"

volatile long others[4];

__attribute__((noinline)) static void set(int *cell) { *cell = 1; }
__attribute__((noinline)) static int get(volatile int *cell) { return *cell; }

int main(int argc, char **argv) {
  int is_done = 0;
  /* Each store moves the sanitizer's choice of the access to drop. */
  int stores = argc > 1 ? atoi(argv[1]) : 0, is_mended = argc > 2;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    _Alignas(8) int pair[2];
    set(&pair[0]), set(&pair[1]);
#pragma omp task shared(pair) depend(out : pair[0])
    set(&pair[0]);
#pragma omp task shared(pair) depend(out : pair[1])
    set(&pair[1]);
#pragma omp taskyield
#pragma omp taskwait depend(in : pair[0])
    if (is_mended) { OMP(taskwait) }
    for (int i = 0; i < stores; i++) others[i] = i;
    get(&pair[0]), get(&pair[1]);
#pragma omp taskwait
    __atomic_store_n(&is_done, 1, __ATOMIC_RELAXED);
  } else {
    AWAIT(__atomic_load_n(&is_done, __ATOMIC_RELAXED));
  }
}
