/* Each row works out the same cosines. */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
#if CURED
    double wave[n];
    for (int j = 0; j < n; j++)
        wave[j] = cos(b[j]);
#endif
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
#if CURED
            a[i * n + j] += wave[j];
#else
            a[i * n + j] += cos(b[j]);
#endif
}

int main(void)
{
    int n = 500;
    double *a = random_values(n * n), *b = random_values(n * n);
    for (int step = 0; step < 80; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
