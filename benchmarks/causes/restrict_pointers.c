/* Too many pointers for the compiler to test at run time. */
#include "data.h"

#if CURED
typedef double *restrict Field;
#else
typedef double *Field;
#endif

KERNEL void kernel(int n, Field a, Field b, Field c, Field d, Field e, Field f, Field g)
{
    for (int i = 0; i < n; i++) {
        a[i] = e[i] * f[i] + g[i];
        b[i] = e[i] * g[i] - f[i];
        c[i] = f[i] * g[i] + e[i];
        d[i] = e[i] + f[i] + g[i];
    }
}

int main(void)
{
    int n = 500;
    double *u = random_values(7 * n);
    for (int step = 0; step < 200000; step++)
        kernel(n, u, u + n, u + 2 * n, u + 3 * n, u + 4 * n, u + 5 * n, u + 6 * n);
    printf("%g\n", u[1]);
}
