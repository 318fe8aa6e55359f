/* One reduction for each value.
 * Ranks: 2 */
#include "ranks.h"

KERNEL void kernel(int n, double *a, double *b)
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

int main(void) { return drive_ranks(kernel, 2000, 200); }
