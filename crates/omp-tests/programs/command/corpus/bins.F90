! The thread's number is the first index, so the threads' bins lie side by side. In the twin it is the last.
program bins
  use omp_lib
  implicit none
  integer :: block, i, me
  integer, save, volatile :: counts(0:63, 0:63) = 0
  !$omp parallel do schedule(dynamic) private(me)
  do block = 1, 8000
    me = mod(omp_get_thread_num(), 64)
    do i = 1, 100000
#ifdef FIXED
      counts(1, me) = counts(1, me) + 1
#else
      counts(me, 1) = counts(me, 1) + 1 ! false_sharing
#endif
    end do
  end do
  if (sum(counts) < 1) stop 1
end program
