/* An electrostatic potential, by red-black over-relaxation.
 * Style: variable-length arrays, steps of two, and a start that depends on the row. */
#include "bench.h"

void kernel(int n, int sweeps, double omega, double phi[n][n], double charge[n][n])
{
    for (int sweep = 0; sweep < sweeps; sweep++)
        for (int colour = 0; colour < 2; colour++)
            for (int i = 1; i < n - 1; i++)
                for (int j = 1 + (i + colour) % 2; j < n - 1; j += 2) {
                    double balanced = 0.25 * (phi[i - 1][j] + phi[i + 1][j]
                                              + phi[i][j - 1] + phi[i][j + 1] + charge[i][j]);
                    phi[i][j] += omega * (balanced - phi[i][j]);
                }
}

int main(void)
{
    int n = 1800;
    double *phi = random_array(n * n, 0.0, 1.0);
    double *charge = random_array(n * n, -1.0, 1.0);

    double start = now();
    kernel(n, 100, 1.7, (double (*)[n])phi, (double (*)[n])charge);
    double seconds = now() - start;

    report(seconds, checksum(phi, n * n));
    return 0;
}
