program ocean
  use basin
  use mixing, only: mix
  implicit none
  character(len=20) :: word
  integer :: step, steps, status

  steps = 120
  if (command_argument_count() > 0) then
    call get_command_argument(1, word)
    read (word, *, iostat=status) steps
    if (status /= 0) error stop 'usage: ocean [time steps]'
  end if

  call fill_basin()
  do step = 1, steps
    call mix(tracer, change)
  end do
  print '(i0, a, es22.15)', steps, ' steps, checksum ', sum(tracer**2)
end program ocean
