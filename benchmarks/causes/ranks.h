/* The main program of the kernels that two ranks run. */
#include <mpi.h>

#include "data.h"

static int rank;

static inline int drive_ranks(void (*kernel)(int, double *, double *), int n, int steps)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double *sent = random_values(n), *received = random_values(n);
    for (int step = 0; step < steps; step++)
        kernel(n, received, sent);
    printf("%d has %g\n", rank, received[1]);
    return MPI_Finalize();
}
