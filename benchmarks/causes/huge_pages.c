/* Random updates, each on another page. */
#include <sys/mman.h>
#include "data.h"

KERNEL void kernel(long n, long *table, unsigned long state)
{
    for (long i = 0; i < 4000000; i++) {
        state = state * 6364136223846793005ul + 1;
        table[(state >> 32) & (n - 1)] += i;
    }
}

int main(void)
{
    long n = 1 << 24, *table = aligned_alloc(2 << 20, n * sizeof *table);
#if CURED
    madvise(table, n * sizeof *table, MADV_HUGEPAGE);
#endif
    memset(table, 1, n * sizeof *table);
    for (int step = 0; step < 3; step++)
        kernel(n, table, step);
    printf("%g\n", (double)table[1]);
}
