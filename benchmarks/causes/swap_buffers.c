/* Each step copies its result back. */
#include "data.h"

KERNEL void kernel(int n, double *a, double *b)
{
    for (int step = 0; step < 300; step++) {
        for (int i = 1; i < n - 1; i++)
            b[i] = 0.5 * (a[i - 1] + a[i + 1]);
#if CURED
        double *old = a;
        a = b;
        b = old;
#else
        memcpy(a, b, n * sizeof *a);
#endif
    }
}

int main(void)
{
    int n = 800000;
    double *a = random_values(n), *b = random_values(n);
    kernel(n, a, b);
    printf("%g\n", a[1]);
}
