/* A sparse product with ragged rows and scattered columns. */
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 60000, LONGEST = 24, STEPS = 30 };

struct matrix {
    int *starts, *columns;
    double *values;
};

static void multiply(const struct matrix *a, const double *x, double *y)
{
    for (int row = 0; row < ROWS; row++) {
        double sum = 0;
        for (int at = a->starts[row]; at < a->starts[row + 1]; at++)
            sum += a->values[at] * x[a->columns[at]];
        y[row] = sum;
    }
}

int main(void)
{
    struct matrix a = {calloc(ROWS + 1, sizeof(int)), malloc(ROWS * LONGEST * sizeof(int)),
                       malloc(ROWS * LONGEST * sizeof(double))};
    double *x = calloc(ROWS, sizeof *x), *y = calloc(ROWS, sizeof *y);
    for (int row = 0; row < ROWS; row++) {
        a.starts[row + 1] = a.starts[row] + 1 + rand() % LONGEST;
        for (int at = a.starts[row]; at < a.starts[row + 1]; at++) {
            a.columns[at] = (row + rand() % 6000) % ROWS;
            a.values[at] = 0.05;
        }
    }
    for (int step = 0; step < STEPS; step++) {
        x[step] = 1 + y[step];
        multiply(&a, x, y);
    }
    printf("%g\n", y[0]);
}
