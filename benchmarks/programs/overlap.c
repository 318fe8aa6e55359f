/* The overlap matrix of basis functions that are tabulated on a quadrature grid.
 * Style: double ** tables, a triangular nest, and a scalar accumulator. */
#include "bench.h"

void kernel(int functions, int points, double **basis, const double *weight, double **overlap)
{
    for (int a = 0; a < functions; a++) {
        for (int b = 0; b <= a; b++) {
            double integral = 0.0;
            for (int p = 0; p < points; p++)
                integral += weight[p] * basis[p][a] * basis[p][b];
            overlap[a][b] = integral;
            overlap[b][a] = integral;
        }
    }
}

static double **table(int rows, int columns)
{
    double **row = allocate(rows, sizeof(double *));
    for (int i = 0; i < rows; i++)
        row[i] = random_array(columns, -1.0, 1.0);
    return row;
}

int main(void)
{
    int functions = 700, points = 1400;
    double **basis = table(points, functions);
    double **overlap = table(functions, functions);
    double *weight = random_array(points, 0.0, 1.0);

    double start = now();
    kernel(functions, points, basis, weight, overlap);
    double seconds = now() - start;

    double sum = 0.0;
    for (int a = 0; a < functions; a++)
        sum += checksum(overlap[a], functions);
    report(seconds, sum);
    return 0;
}
