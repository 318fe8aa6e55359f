/* The threads' histograms are interleaved.
 * Flags: -O3 -march=native -fopenmp */
#include <omp.h>
#include "data.h"

static int counts[64 * 64];

KERNEL void kernel(int n, const int *bin)
{
#pragma omp parallel
    {
        int me = omp_get_thread_num() % 64;
#pragma omp for
        for (int i = 0; i < n; i++)
#if CURED
            counts[me * 64 + bin[i]]++;
#else
            counts[bin[i] * 64 + me]++;
#endif
    }
}

int main(void)
{
    int n = 400000, *bin = random_indices(n, 8);
    for (int step = 0; step < 100; step++)
        kernel(n, bin);
    printf("%g\n", (double)counts[0]);
}
