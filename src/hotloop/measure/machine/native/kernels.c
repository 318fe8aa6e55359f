/* The kernels, in plain C with vector extensions. The build defines VECTOR_BYTES and REGISTERS,
 * allows contraction, and forbids reordered arithmetic and automatic vectorisation. */
#include "bench.h"

typedef double vector __attribute__((vector_size(VECTOR_BYTES)));

enum { LANES = VECTOR_BYTES / sizeof(double), TRIPS = 8192, STREAMED = 4 << 20 };

/* Volatile, so that the compiler neither works a result out nor drops it. */
static volatile double one = 1.0, tiny = 1e-30, uneven = 1.2345678901234567;
static volatile uint64_t no_bits = 0, all_bits = ~(uint64_t)0;

#define KEEP(type, value) { volatile type kept = (value); (void)kept; }
#define OPAQUE(integer) __asm__ volatile("" : "+r"(integer))
#define TIMES_4(code) code code code code
#define TIMES_16(code) TIMES_4(TIMES_4(code))

/* Throughput. Independent chains fill the registers, to hide the latency of every pipeline. */

#define SEVEN(do, type) do(type, 0) do(type, 1) do(type, 2) do(type, 3) do(type, 4) do(type, 5) do(type, 6)
#if REGISTERS >= 32
#define PAIRS 12
#define EACH_PAIR(do, type) SEVEN(do, type) do(type, 7) do(type, 8) do(type, 9) do(type, 10) do(type, 11)
#else
#define PAIRS 7
#define EACH_PAIR SEVEN
#endif

#define START(type, n) type a##n = (type){0} + uneven, b##n = (type){0} + uneven;
#define FUSED(type, n) a##n += a##n * small; b##n += b##n * small;
#define APART(type, n) a##n += small; b##n *= unit;
#define FINISH(type, n) KEEP(type, a##n + b##n)

#define THROUGHPUT(name, type, step, flops_per_pair)                                               \
    static double name(struct place *place) {                                                      \
        type small = (type){0} + tiny, unit = (type){0} + one;                                     \
        EACH_PAIR(START, type)                                                                     \
        for (int trip = 0; trip < TRIPS; trip++) {                                                 \
            TIMES_4(EACH_PAIR(step, type))                                                         \
        }                                                                                          \
        EACH_PAIR(FINISH, type)                                                                    \
        (void)place, (void)unit;                                                                   \
        return 4.0 * TRIPS * PAIRS * (flops_per_pair);                                             \
    }

THROUGHPUT(simd_fma, vector, FUSED, 4 * LANES)
THROUGHPUT(simd, vector, APART, 2 * LANES)
THROUGHPUT(scalar_fma, double, FUSED, 4)
THROUGHPUT(scalar, double, APART, 2)

/* Bandwidth. */

/* The next part of a sweep over `bytes`, as its length; `*start` is its offset. */
static size_t advance(struct place *place, size_t bytes, size_t *start) {
    size_t left = bytes - place->offset, length = left < STREAMED ? left : STREAMED;
    *start = place->offset;
    place->offset = length == left ? 0 : place->offset + length;
    return length;
}

static double load(struct place *place) {
    size_t moved = 0, start;
    while (moved < STREAMED) {
        size_t length = advance(place, place->bytes, &start);
        const volatile vector *at = (const vector *)(place->data + start);
        for (const volatile vector *end = at + length / sizeof *at; at < end; at += 8) {
            vector v0 = at[0], v1 = at[1], v2 = at[2], v3 = at[3];
            vector v4 = at[4], v5 = at[5], v6 = at[6], v7 = at[7];
            (void)v0, (void)v1, (void)v2, (void)v3, (void)v4, (void)v5, (void)v6, (void)v7;
        }
        moved += length;
    }
    return moved;
}

/* As STREAM does, counts three words a trip and not the line that a store reads first. */
static double triad(struct place *place) {
    size_t third = place->bytes / 3 / PIECE * PIECE, start;
    size_t length = advance(place, third, &start), apart = third / sizeof(vector);
    vector *a = (vector *)(place->data + start), factor = (vector){0} + tiny;
    const vector *b = a + apart, *c = b + apart;
    for (size_t i = 0; i < length / sizeof(vector); i++)
        a[i] = b[i] + factor * c[i];
    return 3.0 * length;
}

/* Latency. Each step needs the result of the one before. */

static double chase(struct place *place) {
    void **link = place->link;
    for (int trip = 0; trip < TRIPS / 16; trip++) {
        TIMES_16(link = *link;)
    }
    place->link = link;
    return TRIPS;
}

/* A step is one cycle. It adds a register, since some processors add constants for free. */
static double cycle(struct place *place) {
    uint64_t sum = 0, term = all_bits;
    for (int trip = 0; trip < TRIPS; trip++) {
        TIMES_16(sum += term; OPAQUE(sum);)
    }
    (void)place;
    return 16.0 * TRIPS;
}

#define LATENCY(name, constant, step)                                                              \
    static double name(struct place *place) {                                                      \
        double x = uneven, c = constant;                                                           \
        for (int trip = 0; trip < TRIPS / 4; trip++) {                                             \
            TIMES_16(x = step;)                                                                    \
        }                                                                                          \
        KEEP(double, x)                                                                            \
        (void)place;                                                                               \
        return 4.0 * TRIPS;                                                                        \
    }

LATENCY(add, tiny, x + c)
LATENCY(multiply, one, x * c)
LATENCY(fused, tiny, x + x * c)
LATENCY(divide, uneven + one, c / x)
/* Roots alone would soon reach 1, for which some processors take a short cut. */
LATENCY(add_and_root, uneven, __builtin_sqrt(x + c))

/* Branches. */

static double taken_branch(struct place *place) {
    for (long left = 16 * TRIPS; left; left--)
        OPAQUE(left);
    (void)place;
    return 16.0 * TRIPS;
}

/* The `nop` keeps the compiler from putting a conditional move in the branch's place. */
static double branch_on_bits(struct place *place, uint64_t mask) {
    uint64_t state = place->random;
    for (int trip = 0; trip < TRIPS / 16; trip++) {
        uint64_t bits = next_random(&state) & mask;
        TIMES_16(if (bits & 1) __asm__ volatile("nop"); bits >>= 1; OPAQUE(bits);)
    }
    place->random = state;
    return TRIPS;
}

static double steady_branch(struct place *place) { return branch_on_bits(place, no_bits); }
static double random_branch(struct place *place) { return branch_on_bits(place, all_bits); }

const struct kernel kernels[] = {
    {"simd_fma", NO_DATA, simd_fma},
    {"simd", NO_DATA, simd},
    {"scalar_fma", NO_DATA, scalar_fma},
    {"scalar", NO_DATA, scalar},
    {"load", ARRAY, load},
    {"triad", ARRAY, triad},
    {"chase", CHAIN, chase},
    {"cycle", NO_DATA, cycle},
    {"add", NO_DATA, add},
    {"multiply", NO_DATA, multiply},
    {"fma", NO_DATA, fused},
    {"divide", NO_DATA, divide},
    {"add_and_root", NO_DATA, add_and_root},
    {"taken_branch", NO_DATA, taken_branch},
    {"steady_branch", NO_DATA, steady_branch},
    {"random_branch", NO_DATA, random_branch},
    {NULL, NO_DATA, NULL},
};
