! The same cache-hostile nest stands in each file of this folder.
module fields
  implicit none
  integer, parameter :: dp = kind(1.0d0)
contains
  subroutine relax(u, source)
    real(dp), intent(inout) :: u(0:, 0:)
    real(dp), intent(in) :: source(0:, 0:)
    integer :: i, j, n
    n = size(u, 1)
    do j = 1, n - 2
      do i = 1, n - 2
        u(j, i) = 0.9_dp * u(j, i) + 0.05_dp * (source(j - 1, i) + source(j + 1, i))
      end do
    end do
  end subroutine relax
end module fields

program main
  use fields
  implicit none
  real(dp), allocatable :: u(:, :), source(:, :)
  character(20) :: word
  integer :: i, j, n, step
  n = 1500
  call get_command_argument(1, word)
  if (word /= '') read (word, *) n
  allocate (u(0:n - 1, 0:n - 1), source(0:n - 1, 0:n - 1))
  u = 0
  do i = 0, n - 1
    do j = 0, n - 1
      source(j, i) = mod(i + 3 * j, 17)
    end do
  end do
  do step = 1, 100
    call relax(u, source)
  end do
  print '(f0.6)', u(n / 2, n / 2)
end program main
