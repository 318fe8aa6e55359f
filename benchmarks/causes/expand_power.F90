! A root through a power.
module kernels
  implicit none
contains
  subroutine kernel(n, a, b)
    integer, intent(in) :: n
    real(8) :: a(n), b(n)
    integer :: i
    do i = 1, n
#if CURED
      a(i) = a(i) + b(i) * sqrt(b(i))
#else
      a(i) = a(i) + b(i)**1.5d0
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
  do step = 1, 15000
    call kernel(n, a, b)
  end do
  print *, a(5)
end program
