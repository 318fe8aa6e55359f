/* Displacements of a structure under many load cases, from its factorised stiffness matrix.
 * Style: variable-length arrays, a downward triangular nest, and a scalar accumulator. */
#include "bench.h"

void kernel(int n, int cases, double upper[n][n], double load[n][cases], double x[n][cases])
{
    for (int c = 0; c < cases; c++)
        for (int i = n - 1; i >= 0; i--) {
            double rest = load[i][c];
            for (int j = i + 1; j < n; j++)
                rest -= upper[i][j] * x[j][c];
            x[i][c] = rest / upper[i][i];
        }
}

int main(void)
{
    int n = 1300, cases = 600;
    double *upper = random_array(n * n, -1.0, 1.0);
    double *load = random_array(n * cases, -1.0, 1.0);
    double *x = random_array(n * cases, 0.0, 0.0);
    for (int i = 0; i < n; i++)
        upper[i * n + i] += 100.0;

    double start = now();
    kernel(n, cases, (double (*)[n])upper, (double (*)[cases])load, (double (*)[cases])x);
    double seconds = now() - start;

    report(seconds, checksum(x, n * cases));
    return 0;
}
