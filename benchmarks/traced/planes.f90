! A seven-point stencil whose arrays change names at the call.
module sweeps
contains
  subroutine relax(n, old, new, weight)
    integer, intent(in) :: n
    real(8), intent(in) :: old(n, n, n), weight(n, n, n)
    real(8), intent(inout) :: new(n, n, n)
    integer :: i, j, k
    do k = 2, n - 1
      do j = 2, n - 1
        do i = 2, n - 1
          new(i, j, k) = weight(i, j, k) * (old(i - 1, j, k) + old(i + 1, j, k) &
                         + old(i, j - 1, k) + old(i, j + 1, k) + old(i, j, k - 1) + old(i, j, k + 1))
        end do
      end do
    end do
  end subroutine
end module

program planes
  use sweeps
  integer, parameter :: n = 70
  real(8), allocatable :: a(:, :, :), b(:, :, :), w(:, :, :)
  integer :: step
  allocate (a(n, n, n), b(n, n, n), w(n, n, n))
  call random_number(a)
  b = 0
  w = 1d0 / 6
  do step = 1, 14
    call relax(n, a, b, w)
    call relax(n, b, a, w)
  end do
  print *, a(n / 2, n / 2, n / 2) < 1
end program
