#include "strip.h"

#include <mpi.h>

void exchange_halos(int rows, int n, double *height)
{
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;

    MPI_Sendrecv(height + n, n, MPI_DOUBLE, above, 0, height + (rows + 1) * n, n, MPI_DOUBLE,
                 below, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(height + rows * n, n, MPI_DOUBLE, below, 1, height, n, MPI_DOUBLE, above, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void advance(int rows, int n, double *height, double *speed)
{
    for (int x = 1; x < n - 1; x++)
        for (int y = 1; y <= rows; y++)
            speed[y * n + x] += 0.25 * (height[(y - 1) * n + x] + height[(y + 1) * n + x]
                                        + height[y * n + x - 1] + height[y * n + x + 1]
                                        - 4.0 * height[y * n + x]);

    for (int x = 1; x < n - 1; x++)
        for (int y = 1; y <= rows; y++)
            height[y * n + x] += speed[y * n + x];
}
