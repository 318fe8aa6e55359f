/* A tiny function is called for each element. */
#include "data.h"

#if !CURED
__attribute__((noinline))
#endif
static double flux(double u, double v) { return 0.25 * u + v; }

KERNEL void kernel(int n, double *restrict a, const double *restrict b)
{
    for (int i = 0; i < n; i++)
        a[i] = flux(a[i], b[i]);
}

int main(void) { return drive(kernel, 2000, 2000, 50000); }
