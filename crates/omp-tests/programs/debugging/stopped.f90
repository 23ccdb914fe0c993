! The same points as in stopped.c.
program stopped
  use omp_lib
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  interface
    integer(c_int) function gettid() bind(c)
      import :: c_int
    end function
    subroutine raise(signal) bind(c)
      import :: c_int
      integer(c_int), intent(in), value :: signal
    end subroutine
  end interface
  integer :: arrived
  arrived = 0
  call omp_set_max_active_levels(2)
  call omp_set_schedule(omp_sched_guided, 5)
  !$omp parallel num_threads(2) ! outer
  if (omp_get_thread_num() == 0) then
    !$omp task if(.false.) ! task
    !$omp task if(.false.)
    call stand()
    !$omp end task
    !$omp end task
  else
    !$omp parallel num_threads(3) ! inner
    call stand()
    !$omp end parallel
  end if
  !$omp end parallel
contains
  subroutine stand()
    !$omp critical
    print '(a, 4(1x, i0))', 'LWP', gettid(), omp_get_thread_num(), omp_get_num_threads(), omp_get_level()
    flush (6)
    arrived = arrived + 1
    if (arrived == 4) call raise(5)
    !$omp end critical
    call sleep(1000)
  end subroutine
end program
