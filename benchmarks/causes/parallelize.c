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

int main(void)
{
    int n = 20000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 8; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
