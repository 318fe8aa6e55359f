/* A branch that the data decides at random. */
#include "data.h"

KERNEL int kernel(int n, double *kept, const double *x)
{
    int count = 0;
    for (int i = 0; i < n; i++) {
#if CURED
        kept[count] = x[i];
        count += x[i] > 1.5;
#else
        if (x[i] > 1.5)
            kept[count++] = x[i];
#endif
    }
    return count;
}

int main(void)
{
    int n = 200000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 300; step++)
        b[0] = kernel(n, a, b);
    printf("%g\n", b[0]);
}
