! A sum by atomic updates.
! Flags: -O3 -march=native -fopenmp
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
    !$omp parallel do reduction(+:s)
#else
    !$omp parallel do
#endif
    do i = 1, n
#if !CURED
      !$omp atomic
#endif
      s = s + a(i) * b(i)
    end do
    a(1) = s / n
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
  print *, a(1)
end program
