! Small whole programs in Fortran, each at a fine and a coarse grain. Each checks its result.
module kernels
  implicit none
contains

  ! Relaxes a grid towards the temperature of its edge.
  subroutine stencil(n, sweeps)
    integer, intent(in) :: n, sweeps
    real(8), allocatable :: grid(:, :, :)
    real(8) :: change
    integer :: sweep, i, j, old

    allocate (grid(0:n + 1, 0:n + 1, 0:1), source=2d0)
    grid(1:n, 1:n, :) = 1
    do sweep = 1, sweeps
      old = mod(sweep, 2)
      change = 0
      !$omp parallel do reduction(max:change) private(i)
      do j = 1, n
        do i = 1, n
          grid(i, j, 1 - old) = (grid(i - 1, j, old) + grid(i + 1, j, old) + grid(i, j - 1, old) + grid(i, j + 1, old)) / 4
          change = max(change, grid(i, j, 1 - old) - grid(i, j, old))
        end do
      end do
    end do
    if (change <= 0 .or. change > 0.1d0) error stop 1
  end subroutine

  ! Gaussian elimination, of a matrix whose factors are all ones.
  subroutine eliminate(n)
    integer, intent(in) :: n
    real(8), allocatable :: a(:, :)
    integer :: i, j, k

    allocate (a(n, n))
    do concurrent(i=1:n, j=1:n)
      a(i, j) = min(i, j)
    end do
    !$omp parallel private(i, k)
    do k = 1, n - 1
      !$omp do schedule(static, 4)
      do j = 1, n
        if (j <= k) cycle
        do i = k + 1, n
          a(i, j) = a(i, j) - a(i, k) * a(k, j)
        end do
      end do
    end do
    !$omp end parallel
    if (nint(a(n, n)) /= 1) error stop 1
  end subroutine

  subroutine stencil_fine()
    call stencil(24, 200)
  end subroutine

  subroutine stencil_coarse()
    call stencil(500, 20)
  end subroutine

  subroutine elimination_fine()
    call eliminate(48)
  end subroutine

  subroutine elimination_coarse()
    call eliminate(400)
  end subroutine
end module

program main
  use harness
  use kernels
  implicit none
  call row('fine/stencil', alone, stencil_fine)
  call row('coarse/stencil', alone, stencil_coarse)
  call row('fine/elimination', alone, elimination_fine)
  call row('coarse/elimination', alone, elimination_coarse)
end program
