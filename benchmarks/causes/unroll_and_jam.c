/* A matrix times a vector, one row at a time. */
#include "data.h"

KERNEL void kernel(int n, double *restrict y, const double *a, const double *x)
{
#if CURED
    for (int i = 0; i < n; i += 4)
        for (int j = 0; j < n; j++) {
            y[i] += a[i * n + j] * x[j];
            y[i + 1] += a[(i + 1) * n + j] * x[j];
            y[i + 2] += a[(i + 2) * n + j] * x[j];
            y[i + 3] += a[(i + 3) * n + j] * x[j];
        }
#else
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            y[i] += a[i * n + j] * x[j];
#endif
}

int main(void)
{
    int n = 600;
    double *a = random_values(n * n), *x = random_values(n), *y = random_values(n);
    for (int step = 0; step < 600; step++)
        kernel(n, y, a, x);
    printf("%g\n", y[1]);
}
