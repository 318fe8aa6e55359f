/* Heat conduction in a square plate, by explicit finite differences.
 *
 *     cc -O3 -march=native heat.c -o heat
 *     ./heat [points per side] [time steps]
 */
#include <stdio.h>
#include <stdlib.h>

/* Advances the temperature u, with r = diffusivity * dt / dx^2. The edges stay as they are. */
static void diffuse(int n, int steps, double r, double *u, double *next)
{
    for (int t = 0; t < steps; t++) {
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                next[i * n + j] = u[i * n + j]
                    + r * (u[(i - 1) * n + j] + u[(i + 1) * n + j]
                           + u[i * n + j - 1] + u[i * n + j + 1] - 4.0 * u[i * n + j]);

        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                u[i * n + j] = next[i * n + j];
    }
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 2000;
    int steps = argc > 2 ? atoi(argv[2]) : 200;
    if (n < 3 || n > 40000 || steps < 0) {
        fprintf(stderr, "usage: %s [points per side, 3 to 40000] [time steps]\n", argv[0]);
        return 2;
    }

    double *u = malloc(sizeof(double) * n * n);
    double *next = malloc(sizeof(double) * n * n);
    if (!u || !next) {
        fprintf(stderr, "out of memory\n");
        return 1;
    }

    /* Room temperature, with a hot square in the middle and a heated top edge. */
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            int hot = i == 0 || (abs(i - n / 2) < n / 8 && abs(j - n / 2) < n / 8);
            u[i * n + j] = hot ? 100.0 : 20.0;
        }

    diffuse(n, steps, 0.2, u, next);

    double checksum = 0.0;
    for (int i = 0; i < n * n; i++)
        checksum += u[i];
    printf("%d x %d points, %d steps, checksum %.6f\n", n, n, steps, checksum);

    free(u);
    free(next);
    return 0;
}
