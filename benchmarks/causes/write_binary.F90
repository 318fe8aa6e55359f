! A field is written as text.
module kernels
  implicit none
contains
  subroutine kernel(n, a)
    integer, intent(in) :: n
    real(8) :: a(n)
    integer :: i, unit
#if CURED
    open(newunit=unit, status='scratch', access='stream')
    write(unit) a
#else
    open(newunit=unit, status='scratch')
    do i = 1, n
      write(unit, *) a(i)
    end do
#endif
    close(unit)
  end subroutine
end module

program main
  use kernels
  implicit none
  integer :: step
  integer :: n = 50000
  real(8), allocatable :: a(:), b(:)
  allocate(a(n), b(n))
  call random_number(a)
  call random_number(b)
  do step = 1, 4
    call kernel(n, a)
  end do
  print *, a(5)
end program
