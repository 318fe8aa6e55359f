/* What the driver and the kernels of `hotloop machine` share. */
#ifndef HOTLOOP_BENCH_H
#define HOTLOOP_BENCH_H

#include <stddef.h>
#include <stdint.h>

/* One thread's place in one job. It lasts from turn to turn, so a sweep goes on where it stopped. */
struct place {
    char *data;
    size_t bytes; /* A multiple of PIECE. */
    size_t offset;
    void **link;
    uint64_t random;
};

enum { PIECE = 4096 };

enum data { NO_DATA, ARRAY, CHAIN };

/* `run` works for some tens of microseconds, and returns the flops, bytes or steps that it did. */
struct kernel {
    const char *name;
    enum data data;
    double (*run)(struct place *);
};

/* Ends with an entry that has no name. */
extern const struct kernel kernels[];

/* Marsaglia's xorshift. The state must not be 0. */
static inline uint64_t next_random(uint64_t *state) {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    return *state ^= *state << 17;
}

/* The last level of the data TLB for ordinary pages. Both are 0 if the processor does not say. */
void ask_tlb(unsigned *entries, unsigned *ways);

#endif
