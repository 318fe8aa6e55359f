/* One scattered subscript picks from four arrays. */
#include "data.h"

enum { N = 2000000 };
#if CURED
static struct { double x, y, z, q; } p[N];
#else
static double x[N], y[N], z[N], q[N];
#endif

KERNEL void kernel(int n, double *e, const int *at)
{
    for (int i = 0; i < n; i++) {
        int k = at[i];
#if CURED
        e[i] += p[k].x * p[k].y + p[k].z * p[k].q;
#else
        e[i] += x[k] * y[k] + z[k] * q[k];
#endif
    }
}

int main(void)
{
    int *at = random_indices(N, N);
    double *e = random_values(N);
    for (int k = 0; k < N; k++)
#if CURED
        p[k].x = p[k].y = p[k].z = p[k].q = k;
#else
        x[k] = y[k] = z[k] = q[k] = k;
#endif
    for (int step = 0; step < 6; step++)
        kernel(N, e, at);
    printf("%g\n", e[1]);
}
