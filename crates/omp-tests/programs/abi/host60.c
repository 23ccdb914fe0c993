/* The routines of OpenMP 6.0 that no compiler's header has yet. */
#include "../check.h"

static int computed, released;

static void compute(omp_memspace_handle_t space, size_t size, omp_alloctrait_val_t argument,
                    omp_mempartition_t *partition) {
  size_t page = omp_get_memspace_pagesize(space);
  CHECK(space == omp_high_bw_mem_space && size == 3 * page + 5 && argument == 77);
  omp_init_mempartition(partition, 2, &released);
  CHECK(omp_mempartition_set_part(partition, 0, 0, page + 1) == -1);
  CHECK(omp_mempartition_set_part(partition, 0, omp_get_memspace_num_resources(space), page) == -1);
  CHECK(!omp_mempartition_set_part(partition, 0, 0, page) && !omp_mempartition_set_part(partition, 1, 0, size - page));
  ADD(computed, 1);
}

static void release(omp_mempartition_t *partition) {
  ADD(*(int *)omp_mempartition_get_user_data(partition), 1);
  omp_destroy_mempartition(partition);
}

int main(void) {
  omp_mempartitioner_t partitioner;
  omp_init_mempartitioner(&partitioner, omp_dynamic_mempartition, compute, release);
  omp_alloctrait_t traits[] = {{omp_atk_partition, omp_atv_partitioner},
                               {omp_atk_partitioner, (omp_alloctrait_val_t)partitioner},
                               {omp_atk_partitioner_arg, 77},
                               {omp_atk_part_size, 4096}};
  CHECK(omp_init_allocator(omp_high_bw_mem_space, 1, traits) == omp_null_allocator);
  omp_allocator_handle_t allocator = omp_init_allocator(omp_high_bw_mem_space, 4, traits);
  size_t size = 3 * (size_t)getpagesize() + 5;
#pragma omp parallel num_threads(3)
  omp_free(memset(omp_alloc(size, allocator), 1, size), allocator);
  omp_destroy_allocator(allocator);
  CHECK(computed == 3 && released == 3);

  /* A partitioner has no say unless the partition trait names it. */
  allocator = omp_init_allocator(omp_high_bw_mem_space, 3, traits + 1);
  omp_free(omp_alloc(size, allocator), allocator);
  omp_destroy_allocator(allocator);
  omp_destroy_mempartitioner(&partitioner);
  CHECK(computed == 3);

  CHECK(omp_get_device_from_uid("none") == omp_invalid_device);
  CHECK(omp_get_max_progress_width(omp_initial_device) == omp_curr_progress_width);
  omp_set_device_num_teams(6, omp_get_initial_device());
  CHECK(omp_get_max_teams() == 6);
}
