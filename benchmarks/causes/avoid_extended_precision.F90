! Quadruple precision.
module kernels
  implicit none
#if CURED
  integer, parameter :: wide = 8
#else
  integer, parameter :: wide = 16
#endif
contains
  subroutine kernel(n, a, b)
    integer, intent(in) :: n
    real(8) :: a(n), b(n)
    integer :: i
    do i = 1, n
      a(i) = 0.3_wide * a(i) + b(i)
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
  do step = 1, 1500
    call kernel(n, a, b)
  end do
  print *, a(5)
end program
