/* The second rank has the costly half.
 * Ranks: 2 */
#include <mpi.h>
#include "data.h"

KERNEL void kernel(int n, double *a, double *b, int rank)
{
#if CURED
    for (int i = rank; i < n; i += 2)
#else
    for (int i = rank * n / 2; i < (rank + 1) * n / 2; i++)
#endif
        for (long k = 0; k < (long)i * i / n; k++)
            b[i] = 3.7 * b[i] * (1 - b[i] / 2);
    MPI_Allreduce(b, a, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int n = 4000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 10; step++)
        kernel(n, a, b, rank);
    printf("%g\n", a[1]);
    MPI_Finalize();
}
