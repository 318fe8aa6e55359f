/* Threads are started for each short row.
 * Flags: -O3 -march=native -fopenmp */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
#if CURED
#pragma omp parallel for
#endif
    for (int i = 0; i < n; i++) {
#if !CURED
#pragma omp parallel for
#endif
        for (int j = 0; j < n; j++)
            a[i * n + j] = 0.5 * a[i * n + j] + b[i * n + j];
    }
}

int main(void) { return drive(kernel, 700, 700 * 700, 120); }
