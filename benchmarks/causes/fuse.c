/* Three passes over the same long arrays. */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
#if CURED
    for (int i = 0; i < n; i++) {
        a[i] = 0.5 * a[i] + b[i];
        a[i] = a[i] - 0.25 * b[i];
        a[i] = 0.5 * a[i] * b[i];
    }
#else
    for (int i = 0; i < n; i++)
        a[i] = 0.5 * a[i] + b[i];
    for (int i = 0; i < n; i++)
        a[i] = a[i] - 0.25 * b[i];
    for (int i = 0; i < n; i++)
        a[i] = 0.5 * a[i] * b[i];
#endif
}

int main(void) { return drive(kernel, 5000000, 5000000, 25); }
