"""Keeps a local array that a loop allocates and deallocates in every iteration, until it ends.

    do step = 1, steps              do step = 1, steps
      allocate(t(n))                  if (.not. allocated(t)) then
      ...                     ->        allocate(t(n))
      deallocate(t)                   end if
    end do                            ...
                                    end do
                                    if (allocated(t)) deallocate(t)

The first iteration still does the allocation, so a loop that runs zero times allocates nothing.
Where a callee could change the bounds, or the array could be allocated anew, a test comes first.
"""

from hotloop.frontends.fortran.allocations.hoisting import hoisted

__all__ = ["hoisted"]
