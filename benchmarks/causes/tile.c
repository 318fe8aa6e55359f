/* A transposition, which no order of the loops suits. */
#include "data.h"

KERNEL void kernel(int n, double *a, const double *b)
{
#if CURED
    for (int i0 = 0; i0 < n; i0 += 32)
        for (int j0 = 0; j0 < n; j0 += 32)
            for (int i = i0; i < i0 + 32; i++)
                for (int j = j0; j < j0 + 32; j++)
                    a[i * n + j] = b[j * n + i];
#else
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            a[i * n + j] = b[j * n + i];
#endif
}

int main(void) { return drive(kernel, 2592, 2592 * 2592, 6); }
