/* The same cache-hostile nest stands in each file of this folder. */
#include <stdio.h>
#include <stdlib.h>

static void relax(int n, double *u, const double *source)
{
    for (int j = 1; j < n - 1; j++)
        for (int i = 1; i < n - 1; i++)
            u[i * n + j] = 0.9 * u[i * n + j]
                           + 0.05 * (source[i * n + j - 1] + source[i * n + j + 1]);
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 1500;
    double *u = calloc((size_t)n * n, sizeof *u), *source = calloc((size_t)n * n, sizeof *source);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            source[i * n + j] = (i + 3 * j) % 17;
    for (int step = 0; step < 100; step++)
        relax(n, u, source);
    printf("%.6f\n", u[n / 2 * n + n / 2]);
    return 0;
}
