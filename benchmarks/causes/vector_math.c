/* Exponentials, one at a time.
 * Cured flags: -O3 -march=native -ffast-math */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
    for (int i = 0; i < n; i++)
        a[i] = exp(-a[i] * b[i]);
}

int main(void)
{
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 20000; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
