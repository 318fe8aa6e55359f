/* The X-ray intensity that a molecule scatters in each direction.
 * Style: libm calls, packed coordinates walked in steps of three, and sums into arrays. */
#include <math.h>

#include "bench.h"

void kernel(int atoms, int directions, const double *position, const double *q,
            double *re, double *im, double *intensity)
{
    for (int a = 0; a < 3 * atoms; a += 3)
        for (int d = 0; d < directions; d++) {
            const int k = 3 * d;
            double q2 = q[k] * q[k] + q[k + 1] * q[k + 1] + q[k + 2] * q[k + 2];
            double form = exp(-0.05 * q2);
            double phase = q[k] * position[a] + q[k + 1] * position[a + 1]
                + q[k + 2] * position[a + 2];
            re[d] += form * cos(phase);
            im[d] += form * sin(phase);
        }

    for (int d = 0; d < directions; d++)
        intensity[d] = re[d] * re[d] + im[d] * im[d];
}

int main(void)
{
    int atoms = 2500, directions = 6000;
    double *position = random_array(3 * atoms, -20.0, 20.0);
    double *q = random_array(3 * directions, -2.0, 2.0);
    double *re = allocate(directions, sizeof(double));
    double *im = allocate(directions, sizeof(double));
    double *intensity = allocate(directions, sizeof(double));

    double start = now();
    kernel(atoms, directions, position, q, re, im, intensity);
    double seconds = now() - start;

    report(seconds, checksum(intensity, directions));
    return 0;
}
