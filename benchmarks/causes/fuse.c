/* Three passes over the same long arrays. */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
#if CURED
    for (int i = 0; i < n; i++) {
        a[i] = 0.5 * a[i] + b[i];
        a[i] = a[i] - 0.25 * b[i];
        a[i] = 0.5 * a[i] * b[i];
    }
#else
    for (int i = 0; i < n; i++)
        a[i] = 0.5 * a[i] + b[i];
    for (int i = 0; i < n; i++)
        a[i] = a[i] - 0.25 * b[i];
    for (int i = 0; i < n; i++)
        a[i] = 0.5 * a[i] * b[i];
#endif
}

int main(void)
{
    int n = 5000000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 25; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
