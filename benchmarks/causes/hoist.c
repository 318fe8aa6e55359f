/* Each row works out the same cosines. */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
#if CURED
    double wave[n];
    for (int j = 0; j < n; j++)
        wave[j] = cos(b[j]);
#endif
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
#if CURED
            a[i * n + j] += wave[j];
#else
            a[i * n + j] += cos(b[j]);
#endif
}

int main(void) { return drive(kernel, 500, 500 * 500, 80); }
