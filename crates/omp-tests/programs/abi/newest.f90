! A target region gets its own copy of an allocatable array, which gfortran passes as a descriptor and its data.
program newest
  implicit none
  integer, allocatable :: cells(:)
  integer :: total

  allocate (cells(3), source=2)
  !$omp target firstprivate(cells) map(from:total)
  cells(1) = 5
  total = sum(cells)
  !$omp end target
  if (total /= 9 .or. any(cells /= 2)) error stop 1
  deallocate (cells)
end program
