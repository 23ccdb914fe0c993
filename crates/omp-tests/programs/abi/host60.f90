! The same routines through our own module.
module procedures
  use, intrinsic :: iso_c_binding
  use omp_lib
  implicit none
  integer, target :: released = 0
contains
  subroutine compute(space, size, argument, partition) bind(c)
    integer(c_intptr_t) :: space
    integer(c_size_t), value :: size
    integer(c_intptr_t), value :: argument
    integer(c_intptr_t) :: partition
    if (space /= omp_large_cap_mem_space .or. argument /= 77) error stop 1
    call omp_init_mempartition(partition, 1_c_size_t, c_loc(released))
    if (omp_mempartition_set_part(partition, 0_c_size_t, 0, size) /= 0) error stop 2
  end subroutine

  subroutine release(partition) bind(c)
    integer(c_intptr_t) :: partition
    integer, pointer :: counter
    call c_f_pointer(omp_mempartition_get_user_data(partition), counter)
    counter = counter + 1
    call omp_destroy_mempartition(partition)
  end subroutine
end module

program host60
  use procedures
  implicit none
  integer(omp_mempartitioner_kind) :: partitioner
  integer(omp_allocator_handle_kind) :: allocator
  type(omp_alloctrait) :: traits(3)

  call omp_init_mempartitioner(partitioner, omp_static_mempartition, compute, release)
  traits = [omp_alloctrait(omp_atk_partition, omp_atv_partitioner), &
            omp_alloctrait(omp_atk_partitioner, partitioner), omp_alloctrait(omp_atk_partitioner_arg, 77)]
  allocator = omp_init_allocator(omp_large_cap_mem_space, 3, traits)
  call omp_free(omp_alloc(100_c_size_t, allocator), allocator)
  call omp_destroy_allocator(allocator)
  call omp_destroy_mempartitioner(partitioner)
  if (released /= 1) error stop 3

  call omp_set_device_teams_thread_limit(5, omp_initial_device)
  if (omp_get_device_teams_thread_limit(0) /= 5 .or. omp_get_max_progress_width(0) /= 1) error stop 4
  if (omp_get_device_from_uid(omp_get_uid_from_device(0)) /= 0) error stop 6
  if (omp_get_interop_name(omp_interop_none, omp_ipr_vendor) /= 'vendor') error stop 7
  if (omp_get_device_from_uid(uid='none') /= omp_invalid_device) error stop 8
  call omp_set_num_threads(num_threads=2)
  call omp_set_schedule(chunk_size=2, kind=omp_sched_dynamic)
  call omp_set_device_num_teams(device_num=0, num_teams=2)
  if (omp_get_max_threads() /= 2 .or. omp_get_max_teams() /= 2) error stop 9
  if (omp_control_tool(command=omp_control_tool_flush, modifier=0) /= omp_control_tool_notool) error stop 10
  call without_the_module(omp_get_memspace_pagesize(omp_default_mem_space))
end program

! No compiler's own module has this routine, so programs declare it themselves.
subroutine without_the_module(page)
  implicit none
  integer(8), intent(in) :: page
  integer(8), external :: omp_get_memspace_pagesize
  if (page < 4096 .or. omp_get_memspace_pagesize(0_8) /= page) error stop 5
end subroutine
