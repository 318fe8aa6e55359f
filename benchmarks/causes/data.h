/* Seeded data for the planted programs. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline))

static inline unsigned next_random(void)
{
    static unsigned long long state = 1;
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    return (unsigned)(state >> 33);
}

/* From 1 to 2. */
static inline double *random_values(size_t count)
{
    double *values = (double *)malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = 1 + next_random() / 2147483648.0;
    return values;
}

static inline int *random_indices(size_t count, unsigned limit)
{
    int *indices = (int *)malloc(count * sizeof *indices);
    for (size_t i = 0; i < count; i++)
        indices[i] = (int)(next_random() % limit);
    return indices;
}

/* The main program of the kernels that update one array from another. */
static inline int drive(void (*kernel)(int, double *, const double *), int n, int count, int steps)
{
    volatile int length = n;
    double *a = random_values(count), *b = random_values(count);
    while (steps--)
        kernel(length, a, b);
    return printf("%g\n", a[count - 2]) < 0;
}
