/* A cube through pow. */
#include <cmath>
#include "data.h"

KERNEL void kernel(int n, double *a, const double *b)
{
    for (int i = 0; i < n; i++)
#if CURED
        a[i] += b[i] * b[i] * b[i];
#else
        a[i] += std::pow(b[i], 3);
#endif
}

int main(void) { return drive(kernel, 2000, 2000, 8000); }
