/* One reduction for each value.
 * Ranks: 2 */
#include <mpi.h>
#include "data.h"

KERNEL void kernel(int n, double *a, double *b, int rank)
{
    for (int k = 0; k < 400; k++)
        for (int i = 0; i < n; i++)
            b[i] = 1 / (1 + b[i] * b[i]);
#if CURED
    MPI_Allreduce(b, a, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
#else
    for (int i = 0; i < n; i++)
        MPI_Allreduce(&b[i], &a[i], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
#endif
}

int main(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 200; step++)
        kernel(n, a, b, rank);
    printf("%g\n", a[1]);
    MPI_Finalize();
}
