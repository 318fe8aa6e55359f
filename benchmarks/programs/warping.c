/* Dynamic time warping of a signal against a set of reference signals.
 * Style: a recurrence in two directions, macros, and counters that are read afterwards. */
#include <math.h>

#include "bench.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define COST(i, j) cost[(i) * (m + 1) + (j)]

/* The first row and column of cost hold the boundary condition. */
double kernel(int n, int m, const double *signal, const double *reference, double *cost)
{
    int i, j = 1;

    for (i = 1; i <= n; i++)
        for (j = 1; j <= m; j++) {
            double cheapest = MIN(COST(i - 1, j), COST(i - 1, j - 1));
            COST(i, j) = fabs(signal[i - 1] - reference[j - 1]) + MIN(cheapest, COST(i, j - 1));
        }
    return COST(i - 1, j - 1);
}

int main(void)
{
    int n = 3000, m = 2800, references = 40;
    double *signal = random_array(n, -1.0, 1.0);
    double *library = random_array(references * m, -1.0, 1.0);
    double *cost = random_array((n + 1) * (m + 1), 1e9, 1e9);
    double sum = 0.0;
    COST(0, 0) = 0.0;

    double start = now();
    for (int r = 0; r < references; r++)
        sum += kernel(n, m, signal, library + r * m, cost);
    double seconds = now() - start;

    report(seconds, sum);
    return 0;
}
