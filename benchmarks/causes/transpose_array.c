/* A walk down the columns that no interchange may cure. */
#include "data.h"

KERNEL void kernel(int n, double *a, const double *b)
{
    for (int j = 1; j < n - 1; j++)
        for (int i = 1; i < n - 1; i++)
#if CURED
            a[j * n + i] = 0.4 * a[(j - 1) * n + i + 1] + b[j * n + i];
#else
            a[i * n + j] = 0.4 * a[(i + 1) * n + j - 1] + b[i * n + j];
#endif
}

int main(void) { return drive(kernel, 1500, 1500 * 1500, 10); }
