/* The library's generator in the inner loop. */
#include "data.h"

KERNEL void kernel(int n, double *a, const double *b)
{
    for (int i = 0; i < n; i++)
#if CURED
        a[i] += b[i] * next_random();
#else
        a[i] += b[i] * rand();
#endif
}

int main(void) { return drive(kernel, 2000, 2000, 15000); }
