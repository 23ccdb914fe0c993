! The Fortran counterpart of harness.h.
module harness
  implicit none
  private
  public :: row

  abstract interface
    subroutine repeated(count)
      integer, intent(in) :: count
    end subroutine
  end interface

contains

  real(8) function now()
    integer(8) :: ticks, rate
    call system_clock(ticks, rate)
    now = real(ticks, 8) / real(rate, 8)
  end function

  ! Lists the row, or times it if the program's argument names it.
  subroutine row(name, repeat)
    character(*), intent(in) :: name
    procedure(repeated) :: repeat
    character(64) :: wanted
    real(8) :: samples(5), began, start
    integer :: count, sample

    call get_command_argument(1, wanted)
    if (wanted == '') print '(a)', name
    if (wanted /= name) return
    count = 1
    began = now()
    do
      start = now()
      call repeat(count)
      if (now() - start < 5d-3) then
        count = count * 2
      else if (now() - began > 4d-2) then
        exit
      end if
    end do
    do sample = 1, 5
      start = now()
      call repeat(count)
      samples(sample) = (now() - start) * 1d9 / count
    end do
    ! The median is the least of the three largest.
    do sample = 1, 2
      samples(minloc(samples, 1)) = huge(1d0)
    end do
    print '(f20.3)', minval(samples)
  end subroutine
end module
