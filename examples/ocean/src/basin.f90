module basin
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  include 'levels.inc'
  integer :: nx = 150, ny = 150
  real(dp), allocatable :: tracer(:, :, :), change(:, :, :)

contains

  ! Clear water, with a cloud of tracer near the surface.
  subroutine fill_basin()
    integer :: i, j, k

    allocate (tracer(0:nx + 1, 0:ny + 1, 0:nz + 1), change(nx, ny, nz))
    tracer = 0
    do k = 1, nz / 4
      do j = ny / 3, ny / 2
        do i = nx / 3, nx / 2
          tracer(i, j, k) = 1 + mod(i + 2 * j, 7) * 0.125_dp
        end do
      end do
    end do
  end subroutine fill_basin

end module basin
