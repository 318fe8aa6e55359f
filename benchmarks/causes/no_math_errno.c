/* The test that sets errno keeps the roots scalar.
 * Cured flags: -O3 -march=native -fno-math-errno */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
    for (int i = 0; i < n; i++)
        a[i] = sqrt(a[i] + b[i]);
}

int main(void) { return drive(kernel, 2000, 2000, 40000); }
