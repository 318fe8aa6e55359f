#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "strip.h"

/* Rank 0 takes two shares of the rows, so the others wait for it. */
static int first_row(int rank, int ranks, int n)
{
    return rank == 0 ? 0 : (rank + 1) * n / (ranks + 1);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    int n = argc > 1 ? atoi(argv[1]) : 1200;
    int steps = argc > 2 ? atoi(argv[2]) : 80;
    if (n < ranks + 2 || n > 20000 || steps < 0) {
        if (rank == 0)
            fprintf(stderr, "usage: %s [points per side, up to 20000] [time steps]\n", argv[0]);
        MPI_Finalize();
        return 2;
    }

    int first = first_row(rank, ranks, n), rows = first_row(rank + 1, ranks, n) - first;
    double *height = calloc((size_t)(rows + 2) * n, sizeof *height);
    double *speed = calloc((size_t)(rows + 2) * n, sizeof *speed);
    if (!height || !speed) {
        fprintf(stderr, "out of memory\n");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (int y = 1; y <= rows; y++)
        for (int x = 1; x < n - 1; x++)
            height[y * n + x] = (first + y) % 50 * (x % 30) / 1500.0;

    for (int step = 0; step < steps; step++) {
        exchange_halos(rows, n, height);
        advance(rows, n, height, speed);
    }

    double part = 0.0, checksum = 0.0;
    for (int i = n; i < (rows + 1) * n; i++)
        part += height[i] * height[i];
    MPI_Reduce(&part, &checksum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d x %d points, %d steps, checksum %.15g\n", n, n, steps, checksum);

    free(height);
    free(speed);
    MPI_Finalize();
    return 0;
}
