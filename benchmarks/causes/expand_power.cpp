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

int main(void)
{
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 8000; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
