/* One message for each value.
 * Ranks: 2 */
#include <mpi.h>
#include "data.h"

KERNEL void kernel(int n, double *a, double *b, int rank)
{
    for (int k = 0; k < 400; k++)
        for (int i = 0; i < n; i++)
            b[i] = 1 / (1 + b[i] * b[i]);
#if CURED
    MPI_Sendrecv(b, n, MPI_DOUBLE, 1 - rank, 0, a, n, MPI_DOUBLE, 1 - rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#else
    for (int i = 0; i < n; i++)
        MPI_Sendrecv(&b[i], 1, MPI_DOUBLE, 1 - rank, 0, &a[i], 1, MPI_DOUBLE, 1 - rank, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#endif
}

int main(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 100; step++)
        kernel(n, a, b, rank);
    printf("%g\n", a[1]);
    MPI_Finalize();
}
