! Fluxes over the edges of an unstructured mesh, in a common block.
program edges
  integer, parameter :: nodes = 30000, count = 120000
  integer :: left(count), right(count), edge, step
  real(8) :: level(nodes), change(nodes), width(count), flux, pick(2)
  common /mesh/ level, change, width, left, right
  do edge = 1, count
    call random_number(pick)
    left(edge) = 1 + (edge - 1) / 4
    right(edge) = 1 + mod(left(edge) + int(pick(1) * 4000), nodes)
    width(edge) = pick(2)
    level(left(edge)) = pick(1)
  end do
  do step = 1, 70
    do edge = 1, count
      flux = width(edge) * (level(right(edge)) - level(left(edge)))
      change(left(edge)) = change(left(edge)) + flux
      change(right(edge)) = change(right(edge)) - flux
    end do
  end do
  print *, change(1) < 1d9
end program
