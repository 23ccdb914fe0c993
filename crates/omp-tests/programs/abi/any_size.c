/* Calls the atomics of Intel's runtime that take objects of any size. */
#include "../check.h"
#include <stdbool.h>
#include <string.h>

void load(size_t size, void *object, void *result, int order);
void store(size_t size, void *object, void *value, int order);
bool exchange(size_t size, void *object, void *expected, void *value, bool is_weak, int success, int failure);
__asm__(".symver load, __atomic_load@VERSION\n"
        ".symver store, __atomic_store@VERSION\n"
        ".symver exchange, __atomic_compare_exchange@VERSION");

int main(void) {
  enum { ROOM = 40, ROUNDS = 200, THREADS = 3 };
  for (size_t size = 1; size <= 32; size++) {
    _Alignas(32) unsigned char object[ROOM], zeros[ROOM] = {0};
    for (size_t i = 0; i < ROOM; i++) object[i] = 1;
    store(size, object, zeros, __ATOMIC_SEQ_CST);
#pragma omp parallel for num_threads(THREADS)
    for (int round = 0; round < ROUNDS; round++) {
      unsigned char old[ROOM], new[ROOM];
      load(size, object, old, __ATOMIC_RELAXED);
      do
        for (size_t i = 0; i < size; i++) new[i] = old[i] + 1;
      while (!exchange(size, object, old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    }
    for (size_t i = 0; i < ROOM; i++) CHECK(object[i] == (i < size ? ROUNDS : 1));
  }
}
