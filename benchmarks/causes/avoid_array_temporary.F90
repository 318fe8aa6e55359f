! A row is copied for a callee that reads two elements of it.
module kernels
  implicit none
  integer, parameter :: length = 300, elements = length**2, steps = 1500
contains
  subroutine kernel(n, a, b)
    integer, intent(in) :: n
    real(8) :: a(n, n), b(n, n)
    integer :: i
    do i = 1, n
#if CURED
      call ends(n, a(:, i), b(i, 1))
#else
      call ends(n, a(i, :), b(i, 1))
#endif
    end do
  end subroutine

  subroutine ends(n, x, total)
    integer, intent(in) :: n
    real(8) :: x(n), total
    total = total + x(1) + x(n)
    x(2) = total
  end subroutine
end module

include 'driver.inc'
