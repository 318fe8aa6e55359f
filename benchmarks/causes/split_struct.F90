! The loop uses one component of a derived type.
module kernels
  implicit none
  type cell
    real(8) :: heat = 0
#if !CURED
    real(8) :: species(9) = 0
#endif
  end type
contains
  subroutine kernel(n, p)
    integer, intent(in) :: n
    type(cell) :: p(n)
    integer :: i
    do i = 1, n
      p(i)%heat = 0.9d0 * p(i)%heat + 1
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  integer :: step
  integer :: n = 1000000
  type(cell), allocatable :: p(:)
  allocate(p(n))
  do step = 1, 60
    call kernel(n, p)
  end do
  print *, p(5)%heat
end program
