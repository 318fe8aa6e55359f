/* The number of dimensions is known only at run time. */
#include "data.h"

#if CURED
enum { dims = 3 };
#else
int dims = 3;
#endif

KERNEL void kernel(int n, double *restrict r2, const double *restrict x)
{
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int d = 0; d < dims; d++)
            sum += x[i * dims + d] * x[i * dims + d];
        r2[i] = sum;
    }
}

int main(void)
{
    int n = 1000;
    double *a = random_values(n), *b = random_values(3 * n);
    for (int step = 0; step < 80000; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
