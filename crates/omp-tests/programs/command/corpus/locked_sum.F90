! The lock is held while a term is computed.
program locked_sum
  use omp_lib
  implicit none
  integer(omp_lock_kind) :: lock
  integer :: row, column
  real(8) :: total, term
  total = 0
  call omp_init_lock(lock)
  !$omp parallel do private(term) schedule(dynamic)
  do row = 1, 400
#ifndef FIXED
    call omp_set_lock(lock) ! hot_lock
#endif
    term = 0
    do column = row, 600000
      term = term + 1d0 / column
    end do
#ifdef FIXED
    !$omp atomic
#endif
    total = total + term
#ifndef FIXED
    call omp_unset_lock(lock)
#endif
  end do
  if (total < 1) stop 1
end program
