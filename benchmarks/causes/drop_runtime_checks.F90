! Each subscript is checked.
! Flags: -O3 -march=native -fcheck=bounds
! Cured flags: -O3 -march=native
module kernels
  implicit none
contains
  subroutine kernel(a, b)
    real(8) :: a(:), b(:)
    integer :: i
    do i = 2, size(a) - 1
      a(i) = b(i - 1) + b(i) + b(i + 1)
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
  do step = 1, 120000
    call kernel(a, b)
  end do
  print *, a(5)
end program
