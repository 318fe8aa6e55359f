/* The inner loop walks down the columns. */
#include "data.h"

KERNEL void kernel(int n, double *a, const double *b)
{
#if CURED
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
#else
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
#endif
            a[i * n + j] = 0.5 * a[i * n + j] + b[i * n + j];
}

int main(void) { return drive(kernel, 1500, 1500 * 1500, 12); }
