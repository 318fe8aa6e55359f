/* A sum down the columns, of rows whose length is a power of two. */
#include "data.h"

KERNEL double kernel(int n, const double *a)
{
    double total = 0;
#if CURED
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
#else
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
#endif
            total += a[i * n + j];
    return total;
}

int main(void)
{
    int n = 2048;
    double *a = random_values(n * n);
    for (int step = 0; step < 8; step++)
        a[step] = kernel(n, a) / n;
    printf("%g\n", a[3]);
}
