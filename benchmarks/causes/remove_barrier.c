/* A barrier after each short sweep.
 * Ranks: 2 */
#include <mpi.h>
#include "data.h"

KERNEL void kernel(int n, double *a, double *b, int rank)
{
    for (int i = 0; i < n; i++)
        a[i] = 1 / (a[i] + b[i]);
#if !CURED
    MPI_Barrier(MPI_COMM_WORLD);
#endif
}

int main(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int n = 500;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 250000; step++)
        kernel(n, a, b, rank);
    printf("%g\n", a[1]);
    MPI_Finalize();
}
