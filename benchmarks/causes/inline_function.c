/* A tiny function is called for each element. */
#include "data.h"

#if !CURED
__attribute__((noinline))
#endif
static double flux(double u, double v) { return 0.25 * u + v; }

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
    for (int i = 0; i < n; i++)
        a[i] = flux(a[i], b[i]);
}

int main(void)
{
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 50000; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
