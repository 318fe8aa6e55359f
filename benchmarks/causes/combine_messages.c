/* One message for each value.
 * Ranks: 2 */
#include "ranks.h"

KERNEL void kernel(int n, double *a, double *b)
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

int main(void) { return drive_ranks(kernel, 2000, 100); }
