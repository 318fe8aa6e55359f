! The main program of the kernels that take a length and two arrays.
program main
  use kernels
  implicit none
  integer, volatile :: n = length
  integer :: step
  real(8), allocatable :: a(:), b(:)
  allocate(a(elements), b(elements))
  call random_number(a)
  call random_number(b)
  do step = 1, steps
    call kernel(n, a, b)
  end do
  print *, a(elements / 2 + 5)
end program
