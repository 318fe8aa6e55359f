/* Independent orbits on one core.
 * Flags: -O3 -march=native -fopenmp */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
#if CURED
#pragma omp parallel for
#endif
    for (int i = 0; i < n; i++) {
        double x = b[i];
        for (int k = 0; k < 300 + i % 7; k++)
            x = 3.7 * x * (1 - x / 2);
        a[i] = x;
    }
}

int main(void) { return drive(kernel, 20000, 20000, 8); }
