/* Implicit vertical mixing in an ocean model: one tridiagonal solve per water column.
 * Style: static arrays sized by macros, counters declared outside, and a downward loop. */
#include "bench.h"

#define NZ 60
#define NY 250
#define NX 330

static double temperature[NZ][NY][NX], diffusivity[NZ + 1][NY][NX], ratio[NZ][NY][NX];

void kernel(int steps)
{
    int t, i, j, k;
    double pivot;

    for (t = 0; t < steps; t++)
        for (j = 0; j < NY; j++)
            for (i = 0; i < NX; i++) {
                pivot = 1.0 + diffusivity[1][j][i];
                ratio[0][j][i] = diffusivity[1][j][i] / pivot;
                temperature[0][j][i] /= pivot;
                for (k = 1; k < NZ; k++) {
                    pivot = 1.0 + diffusivity[k + 1][j][i]
                        + diffusivity[k][j][i] * (1.0 - ratio[k - 1][j][i]);
                    ratio[k][j][i] = diffusivity[k + 1][j][i] / pivot;
                    temperature[k][j][i] = (temperature[k][j][i]
                        + diffusivity[k][j][i] * temperature[k - 1][j][i]) / pivot;
                }
                for (k = NZ - 2; k >= 0; k--)
                    temperature[k][j][i] += ratio[k][j][i] * temperature[k + 1][j][i];
            }
}

int main(void)
{
    for (int k = 0; k < NZ; k++)
        for (int j = 0; j < NY; j++)
            for (int i = 0; i < NX; i++) {
                temperature[k][j][i] = 20.0 - 0.25 * k + uniform();
                diffusivity[k][j][i] = k == 0 ? 0.0 : uniform();
                ratio[k][j][i] = 0.0;
            }

    double start = now();
    kernel(10);
    double seconds = now() - start;

    double sum = 0.0;
    for (int k = 0; k < NZ; k++)
        for (int j = 0; j < NY; j++)
            sum += checksum(temperature[k][j], NX);
    report(seconds, sum);
    return 0;
}
