/* A gather in random order. */
#include "data.h"

KERNEL void kernel(int n, double *a, const double *b, const int *at)
{
    for (int i = 0; i < n; i++)
        a[i] += b[at[i]];
}

int main(void)
{
    int n = 4000000;
    double *a = random_values(n), *b = random_values(n);
    int *at = random_indices(n, n);
#if CURED
    for (int i = 0; i < n; i++)
        at[i] = i - at[i] % 4 * (i > 3);
#endif
    for (int step = 0; step < 10; step++)
        kernel(n, a, b, at);
    printf("%g\n", a[1]);
}
