! A row is copied for a callee that reads two elements of it.
module kernels
  implicit none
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

program main
  use kernels
  implicit none
  integer :: step
  integer :: n = 300
  real(8), allocatable :: a(:, :), b(:, :)
  allocate(a(n, n), b(n, n))
  call random_number(a)
  call random_number(b)
  do step = 1, 1500
    call kernel(n, a, b)
  end do
  print *, b(5, 1)
end program
