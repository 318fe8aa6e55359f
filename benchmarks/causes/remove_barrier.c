/* A barrier after each short sweep.
 * Ranks: 2 */
#include "ranks.h"

KERNEL void kernel(int n, double *a, double *b)
{
    for (int i = 0; i < n; i++)
        a[i] = 1 / (a[i] + b[i]);
#if !CURED
    MPI_Barrier(MPI_COMM_WORLD);
#endif
}

int main(void) { return drive_ranks(kernel, 500, 250000); }
