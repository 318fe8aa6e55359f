! Gaussian elimination along rows, whose working set shrinks as it goes.
program eliminate
  integer, parameter :: n = 450
  real(8), allocatable :: a(:, :)
  integer :: i, j, k
  allocate (a(n, n))
  call random_number(a)
  do i = 1, n
    a(i, i) = n
  end do
  do k = 1, n - 1
    do i = k + 1, n
      a(i, k) = a(i, k) / a(k, k)
      do j = k + 1, n
        a(i, j) = a(i, j) - a(i, k) * a(k, j)
      end do
    end do
  end do
  print *, a(n, n) > 0
end program
