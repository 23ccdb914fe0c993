/* Offloads with clang, and prints what it sees of the devices. */
#include "../check.h"
#include <stdio.h>

int main(void) {
  int host = omp_get_initial_device(), is_on_host = -1, sum = 0, values[100] = {0};
#pragma omp target map(from : is_on_host)
  is_on_host = omp_is_initial_device();
  printf("devices %d, host %d and %d, on host %d\n", omp_get_num_devices(), host, omp_get_device_num(), is_on_host);

#pragma omp parallel num_threads(3)
#pragma omp single
  {
#pragma omp target teams distribute parallel for map(values) nowait depend(out : values)
    for (int i = 0; i < 100; i++) values[i] = i;
#pragma omp target map(values, sum) nowait depend(in : values)
    for (int i = 0; i < 100; i++) sum += values[i];
  }
#pragma omp target map(sum) nowait
  sum++;
#pragma omp taskwait
  printf("sum %d\n", sum);

  int copy = 0, *block = omp_target_alloc(sizeof sum, 0);
  omp_target_memcpy(block, &sum, sizeof sum, 0, 0, 0, host);
  omp_target_memcpy_async(&copy, block, sizeof sum, 0, 0, host, 0, 0, NULL);
#pragma omp taskwait
  omp_target_free(block, 0);
  printf("copy %d, present %d\n", copy, omp_target_is_present(&sum, 0));

  /* llvm_omp_target_shared_mem_alloc */
  omp_allocator_handle_t shared = (omp_allocator_handle_t)101; // NOLINT(clang-analyzer-optin.core.EnumCastOutOfRange)
  block = omp_alloc(sizeof sum, shared);
#pragma omp target is_device_ptr(block)
  *block = 7;
  printf("shared %d\n", *block);
  omp_free(block, shared);
}
