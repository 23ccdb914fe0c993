! The Fortran counterpart of harness.h.
module harness
  implicit none
  private
  public :: row, alone, by_one, in_team

  ! Who repeats a row's operation: the initial thread, one member of a team, or all members.
  integer, parameter :: alone = 1, by_one = 2, in_team = 3

  abstract interface
    subroutine operation()
    end subroutine
  end interface

contains

  real(8) function now()
    integer(8) :: ticks, rate
    call system_clock(ticks, rate)
    now = real(ticks, 8) / real(rate, 8)
  end function

  subroutine repeat(step, count)
    procedure(operation) :: step
    integer, value :: count
    integer :: round
    do round = 1, count
      call step()
    end do
  end subroutine

  real(8) function seconds_for(who, step, count)
    integer, intent(in) :: who, count
    procedure(operation) :: step
    real(8) :: start

    start = now()
    if (who == alone) then
      call repeat(step, count)
    else
      !$omp parallel
      if (who == in_team) call repeat(step, count)
      !$omp single
      if (who == by_one) call repeat(step, count)
      !$omp end single
      !$omp end parallel
    end if
    seconds_for = now() - start
  end function

  ! Lists the row, or times it if the program's argument names it.
  subroutine row(name, who, step)
    character(*), intent(in) :: name
    integer, intent(in) :: who
    procedure(operation) :: step
    character(64) :: wanted
    real(8) :: samples(5), began
    integer :: count, sample

    call get_command_argument(1, wanted)
    if (wanted == '') print '(a)', name
    if (wanted /= name) return
    count = 1
    began = now()
    do
      if (seconds_for(who, step, count) < 5d-3) then
        count = count * 2
      else if (now() - began > 4d-2) then
        exit
      end if
    end do
    do sample = 1, 5
      samples(sample) = seconds_for(who, step, count) * 1d9 / count
    end do
    ! The median is the least of the three largest.
    do sample = 1, 2
      samples(minloc(samples, 1)) = huge(1d0)
    end do
    print '(f20.3)', minval(samples)
  end subroutine
end module
