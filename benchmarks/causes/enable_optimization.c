/* The build is not optimised.
 * Flags: -g
 * Cured flags: -g -O3 -march=native */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
    for (int i = 1; i < n - 1; i++)
        a[i] = 0.25 * (b[i - 1] + 2 * b[i] + b[i + 1]);
}

int main(void) { return drive(kernel, 2000, 2000, 40000); }
