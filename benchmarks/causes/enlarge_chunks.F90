! Threads ask for one element at a time.
! Flags: -O3 -march=native -fopenmp
module kernels
  implicit none
contains
  subroutine kernel(n, a, b)
    integer, intent(in) :: n
    real(8) :: a(n), b(n)
    integer :: i
#if CURED
    !$omp parallel do schedule(dynamic, 4096)
#else
    !$omp parallel do schedule(dynamic)
#endif
    do i = 1, n
      a(i) = 0.5d0 * a(i) + b(i)
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  integer :: step
  integer :: n = 500000
  real(8), allocatable :: a(:), b(:)
  allocate(a(n), b(n))
  call random_number(a)
  call random_number(b)
  do step = 1, 30
    call kernel(n, a, b)
  end do
  print *, a(5)
end program
