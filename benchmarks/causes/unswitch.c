/* Three options are tested for each element.
 * Flags: -O2 */
#include "data.h"

KERNEL void kernel(int n, double *restrict a, const double *restrict b, int options)
{
#if CURED
    if (options == 7) {
        for (int i = 0; i < n; i++)
            a[i] = 0.5 * a[i] + b[i] - 1;
        return;
    }
#endif
    for (int i = 0; i < n; i++) {
        if (options & 1)
            a[i] *= 0.5;
        if (options & 2)
            a[i] += b[i];
        if (options & 4)
            a[i] -= 1;
    }
}

int main(void)
{
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    volatile int options = 7;
    for (int step = 0; step < 80000; step++)
        kernel(n, a, b, options);
    printf("%g\n", a[1]);
}
