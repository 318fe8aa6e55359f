/* A ring, closed by remainders. */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
#if CURED
    a[0] = b[n - 1] + b[1];
    a[n - 1] = b[n - 2] + b[0];
    for (int i = 1; i < n - 1; i++)
        a[i] = b[i - 1] + b[i + 1];
#else
    for (int i = 0; i < n; i++)
        a[i] = b[(i + n - 1) % n] + b[(i + 1) % n];
#endif
}

int main(void) { return drive(kernel, 2000, 2000, 30000); }
