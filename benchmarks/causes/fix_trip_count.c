/* The number of dimensions is known only at run time. */
#include "data.h"

#if CURED
enum { dims = 3 };
#else
int dims = 3;
#endif

KERNEL void kernel(int n, double *restrict r2, const double *restrict x)
{
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int d = 0; d < dims; d++)
            sum += x[i * dims + d] * x[i * dims + d];
        r2[i] = sum;
    }
}

int main(void) { return drive(kernel, 1000, 3 * 1000, 80000); }
