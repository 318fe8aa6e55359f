/* A sum under a lock.
 * Flags: -O3 -march=native -fopenmp */
#include "data.h"

KERNEL double kernel(int n, const double *b)
{
    double total = 0;
#if CURED
#pragma omp parallel for reduction(+ : total)
#else
#pragma omp parallel for
#endif
    for (int i = 0; i < n; i++) {
#if !CURED
#pragma omp critical
#endif
        total += b[i] * b[i];
    }
    return total;
}

int main(void)
{
    int n = 500000;
    double *b = random_values(n);
    for (int step = 0; step < 16; step++)
        b[0] = kernel(n, b) / n;
    printf("%g\n", b[0]);
}
