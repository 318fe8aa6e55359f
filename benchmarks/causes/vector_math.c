/* Exponentials, one at a time.
 * Cured flags: -O3 -march=native -ffast-math */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
    for (int i = 0; i < n; i++)
        a[i] = exp(-a[i] * b[i]);
}

int main(void) { return drive(kernel, 2000, 2000, 20000); }
