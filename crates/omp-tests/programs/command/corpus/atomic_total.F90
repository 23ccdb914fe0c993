! Every iteration adds to one shared total.
program atomic_total
  implicit none
  integer :: i
  integer(8) :: total
  total = 0
#ifdef FIXED
  !$omp parallel do schedule(dynamic, 100000) reduction(+:total)
  do i = 1, 60000000
    total = total + mod(i, 7)
  end do
#else
  !$omp parallel do schedule(dynamic, 100000)
  do i = 1, 60000000
    !$omp atomic ! contended_atomic
    total = total + mod(i, 7)
  end do
#endif
  if (total < 1) stop 1
end program
