"""Keeps a block that a loop allocates and frees in every iteration, until the loop ends.

    for (...) {                         double *t = NULL;
        double *t = malloc(size);       for (...) {
        ...                       ->        if (!t) t = malloc(size);
        free(t);                            ...
    }                                   }
                                        free(t);

The first iteration still does the allocation, so the size is never evaluated where the program
did not evaluate it, and a loop that runs zero times allocates nothing. A `std::vector` is
declared before the loop and filled by `assign`.
"""

from hotloop.frontends.c.allocations.hoisting import hoisted

__all__ = ["hoisted"]
