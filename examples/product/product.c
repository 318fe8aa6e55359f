/* Two ways to multiply matrices, for docs/roofline-tutorial.md. */
#include <stdio.h>
#include <stdlib.h>

#define TILE 64
#define ROWS 4
#define COLUMNS 8

void naive(int n, double a[n][n], double b[n][n], double c[n][n])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i][j] += a[i][k] * b[k][j];
}

/* n must be a multiple of TILE. Tiles stay in the caches, and `sums` stays in registers. */
void tiled(int n, double a[n][n], double b[n][n], double c[n][n])
{
    for (int k0 = 0; k0 < n; k0 += TILE)
        for (int j0 = 0; j0 < n; j0 += TILE)
            for (int i = 0; i < n; i += ROWS)
                for (int j = j0; j < j0 + TILE; j += COLUMNS) {
                    double sums[ROWS][COLUMNS];
                    for (int r = 0; r < ROWS; r++)
                        for (int s = 0; s < COLUMNS; s++)
                            sums[r][s] = c[i + r][j + s];
                    for (int k = k0; k < k0 + TILE; k++)
                        for (int r = 0; r < ROWS; r++)
                            for (int s = 0; s < COLUMNS; s++)
                                sums[r][s] += a[i + r][k] * b[k][j + s];
                    for (int r = 0; r < ROWS; r++)
                        for (int s = 0; s < COLUMNS; s++)
                            c[i + r][j + s] = sums[r][s];
                }
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 0;
    if (n < TILE || n % TILE) {
        fprintf(stderr, "usage: %s SIZE, a multiple of %d\n", argv[0], TILE);
        return 2;
    }
    double(*a)[n] = calloc(4 * (size_t)n, sizeof *a);
    if (!a)
        return 1;
    double(*b)[n] = a + n, (*c)[n] = b + n, (*d)[n] = c + n;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            a[i][j] = (i + 2 * j) % 7;
            b[i][j] = (3 * i + j) % 5;
        }
    naive(n, a, b, c);
    tiled(n, a, b, d);
    printf("naive %g, tiled %g\n", c[n / 2][n / 3], d[n / 2][n / 3]);
    free(a);
    return 0;
}
