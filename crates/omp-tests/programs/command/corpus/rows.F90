! Each row costs more than the one before.
program rows
  implicit none
  integer :: row, column
  real(8) :: total
  total = 0
#ifdef FIXED
  !$omp parallel do reduction(+:total) schedule(dynamic)
#else
  !$omp parallel do reduction(+:total) schedule(static) ! imbalance
#endif
  do row = 1, 800
    do column = 1, row * row
      total = total + 1d0 / column
    end do
  end do
  if (total < 1) stop 1
end program
