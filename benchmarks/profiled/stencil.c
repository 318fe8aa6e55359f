/* Diffusion on a grid that fits in no cache. The argument is the number of steps. */
#include <stdio.h>
#include <stdlib.h>

enum { N = 2000 };

static void step(double (*restrict next)[N], double (*restrict now)[N])
{
    for (int i = 1; i < N - 1; i++)
        for (int j = 1; j < N - 1; j++)
            next[i][j] = 0.25 * (now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + now[i][j + 1]);
}

int main(int argc, char **argv)
{
    int steps = argc > 1 ? atoi(argv[1]) : 100;
    double (*grids)[N][N] = malloc(2 * sizeof *grids);
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            grids[0][i][j] = grids[1][i][j] = 1 + (i + 3 * j) % 17;
    for (int t = 0; t < steps; t++)
        step(grids[1 - t % 2], grids[t % 2]);
    printf("%.9g\n", grids[steps % 2][N / 2][N / 2]);
    free(grids);
}
