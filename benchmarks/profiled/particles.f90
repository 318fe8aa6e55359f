! Charges that repel their neighbours. The argument is the number of steps.
program particles
  implicit none
  integer, parameter :: n = 2000
  real(8) :: x(n), y(n), fx(n), fy(n), dx, dy, r2
  integer :: i, j, t, steps
  character(16) :: word

  steps = 100
  call get_command_argument(1, word)
  if (word /= '') read (word, *) steps
  do i = 1, n
    x(i) = modulo(i * 0.618034d0, 1d0)
    y(i) = modulo(i * 0.754878d0, 1d0)
  end do
  do t = 1, steps
    do i = 1, n
      fx(i) = 0
      fy(i) = 0
      do j = 1, n
        dx = x(i) - x(j)
        dy = y(i) - y(j)
        r2 = dx * dx + dy * dy
        if (r2 > 0 .and. r2 < 0.2d0) then
          fx(i) = fx(i) + dx / (r2 * sqrt(r2))
          fy(i) = fy(i) + dy / (r2 * sqrt(r2))
        end if
      end do
    end do
    x = x + 1d-9 * fx
    y = y + 1d-9 * fy
  end do
  print *, sum(x), sum(y)
end program particles
