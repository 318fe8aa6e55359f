! Each addition of a dot product waits for the last.
! Flags: -O3 -march=native -fopenmp-simd
module kernels
  implicit none
contains
  subroutine kernel(n, a, b)
    integer, intent(in) :: n
    real(8) :: a(n), b(n)
    integer :: i
    real(8) :: s
    s = 0
#if CURED
    !$omp simd reduction(+:s)
#endif
    do i = 1, n
      s = s + a(i) * b(i)
    end do
    a(1) = s / n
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
  do step = 1, 120000
    call kernel(n, a, b)
  end do
  print *, a(1)
end program
