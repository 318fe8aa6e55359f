/* Each point is an allocation of its own. */
#include "data.h"

#if CURED
typedef double (*Points)[3];
#else
typedef double **Points;
#endif

KERNEL void kernel(int n, Points x)
{
    for (int i = 0; i < n; i++)
        for (int d = 0; d < 3; d++)
            x[i][d] = 0.5 * x[i][d] + 1;
}

int main(void)
{
    int n = 500000;
    Points x = calloc(n, sizeof *x);
#if !CURED
    for (int i = 0; i < n; i++) {
        int other = next_random() % (i + 1);
        x[i] = x[other];
        x[other] = random_values(3);
    }
#endif
    for (int step = 0; step < 50; step++)
        kernel(n, x);
    printf("%g\n", x[1][1]);
}
