/* The test that sets errno keeps the roots scalar.
 * Cured flags: -O3 -march=native -fno-math-errno */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
    for (int i = 0; i < n; i++)
        a[i] = sqrt(a[i] + b[i]);
}

int main(void)
{
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 40000; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
