/* The compiler does not vectorise a loop of unknown length at -O2.
 * Flags: -O2 -march=native -fopenmp-simd */
#include "data.h"

KERNEL void kernel(int n, float *restrict a, const float *restrict b)
{
#if CURED
#pragma omp simd
#endif
    for (int i = 0; i < n; i++)
        a[i] = (0.25f * a[i] + b[i]) * b[i] + 1;
}

int main(void)
{
    static float a[4000], b[4000];
    volatile int n = 4000;
    for (int step = 0; step < 100000; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
