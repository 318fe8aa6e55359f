! A large work array is allocated in each step.
module kernels
  implicit none
contains
  subroutine kernel(n, a, b)
    integer, intent(in) :: n
    real(8) :: a(n), b(n)
    integer :: i
    real(8), allocatable, save :: work(:)
    if (.not. allocated(work)) allocate(work(n))
    do i = 1, n
      work(i) = 0.5d0 * a(i) + b(i)
    end do
    a(1) = work(1 + int(b(1) * (n - 1)))
#if !CURED
    deallocate(work)
#endif
  end subroutine
end module

program main
  use kernels
  implicit none
  integer :: step
  integer :: n = 5000000
  real(8), allocatable :: a(:), b(:)
  allocate(a(n), b(n))
  call random_number(a)
  call random_number(b)
  do step = 1, 15
    call kernel(n, a, b)
  end do
  print *, a(1)
end program
