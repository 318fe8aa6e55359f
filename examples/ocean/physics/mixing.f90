module mixing
  use basin, only: dp, nx, ny, nz
  implicit none
  real(dp), parameter :: sideways = 0.15_dp, upwards = 0.02_dp

contains

  ! One explicit step of diffusion, water column by water column.
  subroutine mix(c, dc)
    real(dp), intent(inout) :: c(0:nx + 1, 0:ny + 1, 0:nz + 1)
    real(dp), intent(out) :: dc(nx, ny, nz)
    integer :: i, j, k

    do i = 1, nx
      do j = 1, ny
        do k = 1, nz
          dc(i, j, k) = sideways * (c(i - 1, j, k) + c(i + 1, j, k) + c(i, j - 1, k) &
                                    + c(i, j + 1, k) - 4 * c(i, j, k)) &
                        + upwards * (c(i, j, k - 1) + c(i, j, k + 1) - 2 * c(i, j, k))
        end do
      end do
    end do

    do i = 1, nx
      do j = 1, ny
        do k = 1, nz
          c(i, j, k) = c(i, j, k) + dc(i, j, k)
        end do
      end do
    end do
  end subroutine mix

end module mixing
