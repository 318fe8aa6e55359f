/* The build is for the oldest processors.
 * Flags: -O3
 * Cured flags: -O3 -march=native */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
    for (int i = 0; i < n; i++)
        a[i] = ((0.1 * b[i] + 0.2) * b[i] + 0.3) * b[i] + 0.5 * a[i];
}

int main(void) { return drive(kernel, 2000, 2000, 200000); }
