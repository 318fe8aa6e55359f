/* A test for failure may end the loop in any iteration. */
#include "data.h"

KERNEL int kernel(int n, double *restrict a, const double *restrict b)
{
    long failed = 0;
    for (int i = 0; i < n; i++) {
        a[i] = 0.5 * a[i] + b[i];
#if CURED
        failed |= a[i] > 1e6;
#else
        if (a[i] > 1e6) {
            failed = 1;
            break;
        }
#endif
    }
    return failed;
}

int main(void)
{
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 150000; step++)
        b[0] += kernel(n, a, b);
    printf("%g\n", a[1]);
}
