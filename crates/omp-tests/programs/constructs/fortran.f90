program constructs
  use omp_lib
  implicit none
  integer, save :: own
  !$omp threadprivate(own)
  integer(omp_lock_kind) :: lock
  integer(omp_nest_lock_kind) :: nest
  integer(omp_sched_kind) :: kind
  integer(omp_event_handle_kind) :: event
  integer :: i, total, locked, chunk, next, cells(100)
  character(len=12) :: text

  call omp_init_lock(lock)
  call omp_init_nest_lock(nest)
  call omp_set_schedule(omp_sched_guided, 3)
  call omp_get_schedule(kind, chunk)
  if (kind /= omp_sched_guided .or. chunk /= 3 .or. omp_in_parallel()) error stop 1
  total = 0
  locked = 0
  next = 1
  own = 5
  !$omp parallel copyin(own) private(text)
  if (own /= 5) error stop 2
  own = omp_get_thread_num()
  if (omp_capture_affinity(text, '%0.3L') /= 3 .or. text /= '001') error stop 3
  !$omp do schedule(runtime) reduction(+:total)
  do i = 100, 1, -1
    total = total + i
    call omp_set_lock(lock)
    call omp_set_nest_lock(nest)
    if (omp_test_nest_lock(nest) /= 2) error stop 4
    locked = locked + 1
    call omp_unset_nest_lock(nest)
    call omp_unset_nest_lock(nest)
    call omp_unset_lock(lock)
  end do
  !$omp do
  do i = 1, locked - 100
    error stop 5
  end do
  !$omp do ordered schedule(dynamic)
  do i = 1, 100
    !$omp ordered
    if (next /= i) error stop 6
    next = next + 1
    !$omp end ordered
  end do
  !$omp workshare
  cells = 1
  !$omp end workshare
  !$omp single
  do i = 2, 100
    !$omp task depend(in:cells(i-1)) depend(inout:cells(i)) firstprivate(i)
    cells(i) = cells(i) + cells(i - 1)
    !$omp end task
  end do
  do i = 1, 5
    !$omp task detach(event)
    call omp_fulfill_event(event)
    !$omp end task
  end do
  !$omp end single
  if (own /= omp_get_thread_num()) error stop 7
  !$omp end parallel
  if (total /= 5050 .or. locked /= 100 .or. cells(100) /= 100) error stop 8
  call omp_destroy_lock(lock)
  call omp_destroy_nest_lock(nest)
end program
