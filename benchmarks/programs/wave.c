/* Acoustic waves in a varying medium, by leapfrog steps.
 * Style: an index macro, and a time loop that rotates three pointers. */
#include "bench.h"

#define AT(i, j) ((i) * nx + (j))

double *kernel(int ny, int nx, int steps, const double *courant2,
               double *past, double *present, double *future)
{
    for (int t = 0; t < steps; t++) {
        for (int i = 1; i < ny - 1; i++)
            for (int j = 1; j < nx - 1; j++) {
                double laplacian = present[AT(i - 1, j)] + present[AT(i + 1, j)]
                    + present[AT(i, j - 1)] + present[AT(i, j + 1)] - 4.0 * present[AT(i, j)];
                future[AT(i, j)] = 2.0 * present[AT(i, j)] - past[AT(i, j)]
                    + courant2[AT(i, j)] * laplacian;
            }

        double *spare = past;
        past = present;
        present = future;
        future = spare;
    }
    return present;
}

int main(void)
{
    int ny = 1500, nx = 1700, steps = 150;
    double *courant2 = random_array(ny * nx, 0.1, 0.3);
    double *past = random_array(ny * nx, -1.0, 1.0);
    double *present = random_array(ny * nx, -1.0, 1.0);
    double *future = random_array(ny * nx, -1.0, 1.0);

    double start = now();
    double *pressure = kernel(ny, nx, steps, courant2, past, present, future);
    double seconds = now() - start;

    report(seconds, checksum(pressure, ny * nx));
    return 0;
}
