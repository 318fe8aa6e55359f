! Two passes over the same long arrays.
module kernels
  implicit none
contains
  subroutine kernel(n, a, b)
    integer, intent(in) :: n
    real(8) :: a(n), b(n)
    integer :: i
    do i = 1, n
      a(i) = 0.5d0 * a(i) + b(i)
#if !CURED
    end do
    do i = 1, n
#endif
      b(i) = 0.5d0 * b(i) - 0.25d0 * a(i)
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  integer :: step
  integer :: n = 5000000
  real(8), allocatable :: a(:), b(:)
  allocate(a(n), b(n))
  call random_number(a)
  call random_number(b)
  do step = 1, 30
    call kernel(n, a, b)
  end do
  print *, a(5)
end program
