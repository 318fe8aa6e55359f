/* The argument of exp takes eight values. */
#include "data.h"

KERNEL void kernel(int n, double *a, const double *energy, const int *kind)
{
#if CURED
    double factor[8];
    for (int k = 0; k < 8; k++)
        factor[k] = exp(-energy[k]);
#endif
    for (int i = 0; i < n; i++)
#if CURED
        a[i] += factor[kind[i]];
#else
        a[i] += exp(-energy[kind[i]]);
#endif
}

int main(void)
{
    int n = 20000, *kind = random_indices(n, 8);
    double *a = random_values(n), *energy = random_values(8);
    for (int step = 0; step < 2000; step++)
        kernel(n, a, energy, kind);
    printf("%g\n", a[1]);
}
