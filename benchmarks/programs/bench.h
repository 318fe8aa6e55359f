/* What the benchmark programs share: a clock, repeatable input, and their two lines of output. */
#ifndef BENCH_H
#define BENCH_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

/* Uniform in [0, 1), and the same sequence on every machine. */
static inline double uniform(void)
{
    static unsigned long long state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 11) * 0x1p-53;
}

static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        fprintf(stderr, "out of memory\n");
        exit(1);
    }
    return memory;
}

static inline double *random_array(size_t count, double low, double high)
{
    double *values = allocate(count, sizeof(double));
    for (size_t i = 0; i < count; i++)
        values[i] = low + (high - low) * uniform();
    return values;
}

/* Weighted by position, so that values in the wrong place change it. */
static inline double checksum(const double *values, size_t count)
{
    double sum = 0.0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] * values[i] * (1 + i % 7);
    return sum;
}

static inline void report(double seconds, double sum)
{
    printf("%.6f\nchecksum %.12e\n", seconds, sum);
}

#endif
