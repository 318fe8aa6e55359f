/* The second rank has the costly half.
 * Ranks: 2 */
#include "ranks.h"

KERNEL void kernel(int n, double *a, double *b)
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

int main(void) { return drive_ranks(kernel, 4000, 10); }
