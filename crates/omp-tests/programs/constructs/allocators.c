#include "../check.h"

int main(void) {
  omp_alloctrait_t traits[] = {{omp_atk_alignment, 512}, {omp_atk_pool_size, 4096}, {omp_atk_fallback, omp_atv_null_fb}};
  omp_allocator_handle_t strict = omp_init_allocator(omp_default_mem_space, 3, traits);
  omp_allocator_handle_t lenient = omp_init_allocator(omp_default_mem_space, 2, traits);
  char *block = omp_calloc(30, 100, strict), *fallen = omp_alloc(5000, lenient);
  CHECK(block && (size_t)block % 512 == 0 && block[2999] == 0 && !omp_alloc(3000, strict) && fallen);
  block[7] = 7;
  block = omp_realloc(block, 3500, strict, strict);
  CHECK(block && block[7] == 7 && !omp_alloc(0, lenient));
  omp_free(block, strict);
  omp_free(fallen, omp_null_allocator);

  omp_set_default_allocator(lenient);
  int own = 3;
#pragma omp parallel firstprivate(own) allocate(lenient : own)
  {
    void *volatile address = &own;
    CHECK(own == 3 && (size_t)address % 512 == 0 && omp_get_default_allocator() == lenient);
  }
  
  /* Small pinned blocks share pages, and come back zeroed. */
  omp_allocator_handle_t pinned = omp_init_allocator(omp_default_mem_space, 1, &(omp_alloctrait_t){omp_atk_pinned, 1});
  for (int round = 0; round < 2; round++) {
    long *cells[500];
    for (int i = 0; i < 500; i++) CHECK((cells[i] = omp_calloc(1, sizeof(long), pinned)) && (*cells[i])++ == 0);
    CHECK(process_status("VmLck") > 0 && process_status("VmLck") <= 64);
    for (int i = 0; i < 500; i++) omp_free(cells[i], pinned);
  }
  omp_destroy_allocator(pinned);

  traits[0].value = 3;
  CHECK(omp_init_allocator(omp_default_mem_space, 1, traits) == omp_null_allocator);
  omp_destroy_allocator(strict);
  omp_destroy_allocator(lenient);
}
