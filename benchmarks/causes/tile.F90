! Each column of a product sweeps the whole of one factor.
module kernels
  implicit none
contains
  subroutine kernel(n, a, b, c)
    integer, intent(in) :: n
    real(8) :: a(n, n), b(n, n), c(n, 200)
    integer :: i, j, k, k0
#if CURED
    do k0 = 1, n, 16
      do j = 1, 200
        do k = k0, k0 + 15
          do i = 1, n
            c(i, j) = c(i, j) + a(i, k) * b(k, j)
          end do
        end do
      end do
    end do
#else
    do j = 1, 200
      do k = 1, n
        do i = 1, n
          c(i, j) = c(i, j) + a(i, k) * b(k, j)
        end do
      end do
    end do
#endif
  end subroutine
end module

program main
  use kernels
  implicit none
  integer :: step
  real(8), allocatable :: c(:, :)
  integer :: n = 2080
  real(8), allocatable :: a(:, :), b(:, :)
  allocate(a(n, n), b(n, n))
  call random_number(a)
  call random_number(b)
  allocate(c(n, 200), source=0d0)
  do step = 1, 1
    call kernel(n, a, b, c)
  end do
  print *, c(5, 5)
end program
