! A stencil whose loops are in the order of C.
! Flags: -O2 -march=native
module kernels
  implicit none
  integer, parameter :: length = 1600, elements = length**2, steps = 12
contains
  subroutine kernel(n, a, b)
    integer, intent(in) :: n
    real(8) :: a(n, n), b(n, n)
    integer :: i, j
#if CURED
    do j = 2, n - 1
      do i = 2, n - 1
#else
    do i = 2, n - 1
      do j = 2, n - 1
#endif
        a(i, j) = 0.25d0 * (b(i - 1, j) + b(i + 1, j) + b(i, j - 1) + b(i, j + 1))
      end do
    end do
  end subroutine
end module

include 'driver.inc'
