! Each column works out the same logarithms.
module kernels
  implicit none
  integer, parameter :: length = 500, elements = length**2, steps = 250
contains
  subroutine kernel(n, a, b)
    integer, intent(in) :: n
    real(8) :: a(n, n), b(n, n)
    integer :: i, j
    real(8) :: weight(n)
#if CURED
    weight = log(1 + b(:, 1))
#endif
    do j = 1, n
      do i = 1, n
#if CURED
        a(i, j) = a(i, j) + weight(i)
#else
        a(i, j) = a(i, j) + log(1 + b(i, 1))
#endif
      end do
    end do
  end subroutine
end module

include 'driver.inc'
