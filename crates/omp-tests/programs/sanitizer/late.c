/* As a library, it orders two threads with flushes. As a program, it loads that library after its first region. */
#include "../check.h"
#include <dlfcn.h>

long shared;

void hand_over(int is_mended) {
  int is_ready = 0;
#pragma omp parallel num_threads(2)
  {
    if (omp_get_thread_num() == 1) AWAIT(__atomic_load_n(&is_ready, __ATOMIC_RELAXED));
    if (is_mended) { OMP(flush) }
    shared++;
    if (is_mended) { OMP(flush) }
    __atomic_store_n(&is_ready, 1, __ATOMIC_RELAXED);
  }
}

int main(int argc, char **argv) {
  hand_over(1);
  void *library = dlopen(argv[1], RTLD_LAZY);
  CHECK(library);
  ((void (*)(int))dlsym(library, "hand_over"))(argc > 2);
  return 0;
}
