/* Roots that are only compared. */
#include "data.h"

KERNEL int kernel(int n, const double *x, const double *y, double cutoff)
{
    int near = 0;
    for (int i = 0; i < n; i++)
#if CURED
        near += x[i] * x[i] + y[i] * y[i] < cutoff * cutoff;
#else
        near += sqrt(x[i] * x[i] + y[i] * y[i]) < cutoff;
#endif
    return near;
}

int main(void)
{
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 40000; step++)
        a[0] = kernel(n, a, b, 2);
    printf("%g\n", a[0]);
}
