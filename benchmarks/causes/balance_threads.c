/* Later iterations cost more.
 * Flags: -O3 -march=native -fopenmp */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
#if CURED
#pragma omp parallel for schedule(dynamic, 16)
#else
#pragma omp parallel for
#endif
    for (int i = 0; i < n; i++) {
        double x = b[i];
        for (long k = 0; k < (long)i * i / n; k++)
            x = 3.7 * x * (1 - x / 2);
        a[i] = x;
    }
}

int main(void) { return drive(kernel, 4000, 4000, 10); }
