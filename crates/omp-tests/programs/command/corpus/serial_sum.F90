! The second loop was left serial.
program serial_sum
  implicit none
  integer :: i
  real(8) :: total
  total = 0
  !$omp parallel do reduction(+:total) schedule(dynamic, 100000)
  do i = 1, 100000000
    total = total + 1d0 / i
  end do
#ifdef FIXED
  !$omp parallel do reduction(+:total) schedule(dynamic, 100000)
#endif
  do i = 1, 200000000; total = total + 2d0 / i; end do ! serial_part
  if (total < 1) stop 1
end program
