! Two tasks add to one total. With an argument they are ordered, and without one they race.
program pair
  implicit none
  integer :: total, i, scratch(100)
  logical :: is_mended
  !$omp threadprivate(scratch)
  save scratch

  is_mended = command_argument_count() > 0
  total = 0
  !$omp parallel num_threads(2)
  !$omp single
  do i = 1, 2
    !$omp task if(.not. is_mended) shared(total)
    scratch = i
    if (.not. is_mended) call sleep(i - 1)
    total = total + sum(scratch) ! touched
    !$omp end task
  end do
  !$omp end single
  !$omp end parallel
  if (is_mended .and. total /= 300) error stop
end program
