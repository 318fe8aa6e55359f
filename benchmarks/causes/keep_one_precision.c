/* Double constants in a loop over floats. */
#include "data.h"

KERNEL void kernel(int n, float *restrict a, const float *restrict b)
{
    for (int i = 0; i < n; i++)
#if CURED
        a[i] = 0.3f * a[i] + 0.1f * b[i] + 0.7f;
#else
        a[i] = 0.3 * a[i] + 0.1 * b[i] + 0.7;
#endif
}

int main(void)
{
    static float a[4000], b[4000];
    int n = 4000;
    for (int step = 0; step < 200000; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
