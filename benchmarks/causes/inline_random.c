/* The library's generator in the inner loop. */
#include "data.h"

KERNEL void kernel(int n, double *a, const double *b)
{
    for (int i = 0; i < n; i++)
#if CURED
        a[i] += b[i] * next_random();
#else
        a[i] += b[i] * rand();
#endif
}

int main(void)
{
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 15000; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
