! The less common constructs and routines, from Fortran.
module features
  use omp_lib
  implicit none
  integer(8) :: total = 0, cells(32) = 0
contains

  subroutine nothing()
    integer, volatile :: cell
    cell = 0
  end subroutine

  subroutine time_priority(count)
    integer, intent(in) :: count
    integer :: round
    !$omp parallel
    !$omp single
    do round = 1, count
      !$omp task priority(mod(round, 4))
      call nothing()
      !$omp end task
    end do
    !$omp end single
    !$omp end parallel
  end subroutine

  subroutine time_detach(count)
    integer, intent(in) :: count
    integer :: round
    integer(omp_event_handle_kind) :: event
    !$omp parallel
    !$omp single
    do round = 1, count
      !$omp task detach(event)
      call nothing()
      !$omp end task
      call omp_fulfill_event(event)
      !$omp taskwait
    end do
    !$omp end single
    !$omp end parallel
  end subroutine

  subroutine time_mutexinoutset(count)
    integer, intent(in) :: count
    integer :: round
    !$omp parallel
    !$omp single
    do round = 1, count
      !$omp task depend(mutexinoutset:total)
      total = total + 1
      !$omp end task
    end do
    !$omp end single
    !$omp end parallel
  end subroutine

  subroutine time_taskyield(count)
    integer, intent(in) :: count
    integer :: round
    !$omp parallel
    do round = 1, count
      !$omp task
      call nothing()
      !$omp end task
      !$omp taskyield
    end do
    !$omp end parallel
  end subroutine

  subroutine time_workshare(count)
    integer, intent(in) :: count
    integer :: round
    !$omp parallel
    do round = 1, count
      !$omp workshare
      cells = cells + 1
      !$omp end workshare
    end do
    !$omp end parallel
  end subroutine

  subroutine time_sections(count)
    integer, intent(in) :: count
    integer :: round
    !$omp parallel
    do round = 1, count
      !$omp sections
      !$omp section
      call nothing()
      !$omp section
      call nothing()
      !$omp end sections
    end do
    !$omp end parallel
  end subroutine

  subroutine time_array_reduction(count)
    integer, intent(in) :: count
    integer :: round
    do round = 1, count
      !$omp parallel reduction(+:cells)
      cells = cells + 1
      !$omp end parallel
    end do
  end subroutine

  subroutine time_cancel(count)
    integer, intent(in) :: count
    integer :: round
    do round = 1, count
      !$omp parallel
      !$omp cancel parallel if (omp_get_thread_num() == 0)
      !$omp barrier
      !$omp end parallel
    end do
  end subroutine

  subroutine time_teams(count)
    integer, intent(in) :: count
    integer :: round
    do round = 1, count
      !$omp teams num_teams(2) thread_limit(1)
      call nothing()
      !$omp end teams
    end do
  end subroutine

  subroutine time_queries(count)
    integer, intent(in) :: count
    integer :: round
    !$omp parallel
    do round = 1, count
      if (omp_get_level() /= 1 .or. omp_get_team_size(1) < 1) error stop 1
    end do
    !$omp end parallel
  end subroutine
end module

program main
  use harness
  use features
  implicit none
  call row('task/priority', time_priority)
  call row('task/detach', time_detach)
  call row('task/mutexinoutset', time_mutexinoutset)
  call row('task/taskyield', time_taskyield)
  call row('team/workshare', time_workshare)
  call row('team/sections', time_sections)
  call row('team/array_reduction', time_array_reduction)
  call row('team/cancel', time_cancel)
  call row('team/teams', time_teams)
  call row('routine/queries', time_queries)
end program
