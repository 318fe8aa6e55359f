! Divisions by the same three numbers.
module kernels
  implicit none
contains
  subroutine kernel(n, a, b, dx, dy, dz)
    integer, intent(in) :: n
    real(8) :: a(n), b(n)
    integer :: i
    real(8), value :: dx, dy, dz
#if CURED
    dx = 1 / dx; dy = 1 / dy; dz = 1 / dz
#endif
    do i = 2, n - 1
#if CURED
      a(i) = b(i - 1) * dx + b(i) * dy + b(i + 1) * dz
#else
      a(i) = b(i - 1) / dx + b(i) / dy + b(i + 1) / dz
#endif
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  integer :: step
  integer :: n = 2000
  real(8), allocatable :: a(:), b(:)
  allocate(a(n), b(n))
  call random_number(a)
  call random_number(b)
  do step = 1, 100000
    call kernel(n, a, b, b(1), b(2), b(3))
  end do
  print *, a(5)
end program
