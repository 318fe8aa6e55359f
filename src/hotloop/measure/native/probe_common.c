/* Mapped files, the clock, locks and hashing, for all probes. */
#include "probe_common.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

int omp_get_num_threads(void) __attribute__((weak));

__thread void (*hotloop_visitor)(int, char *, size_t);

void hotloop_visit(int output, const volatile void *first, long count)
{
    if (count > 0)
        hotloop_visitor(output, (char *)first, (size_t)count);
}

static void fail(const char *what)
{
    fputs("hotloop's probes: ", stderr);
    perror(what);
    _exit(70);
}

int hotloop_site_count(void)
{
    const char *count = getenv("HOTLOOP_PROBE_SITES");
    return count ? atoi(count) : 0;
}

void *hotloop_map(int site, const char *name, size_t *size)
{
    char path[4200];
    struct stat status;
    void *data = NULL;
    int file;
    snprintf(path, sizeof path, "%s/%d.%s", getenv("HOTLOOP_PROBE_FOLDER"), site, name);
    file = open(path, O_RDWR);
    if (file < 0 || fstat(file, &status) != 0)
        fail(path);
    if (status.st_size > 0)
        data = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (data == MAP_FAILED)
        fail(path);
    close(file);
    if (size)
        *size = (size_t)status.st_size;
    return data;
}

void *hotloop_map_own(int site, const char *name, size_t size)
{
    char path[4200];
    void *data;
    int file;
    snprintf(path, sizeof path, "%s/%d.%d.%s", getenv("HOTLOOP_PROBE_FOLDER"), hotloop_rank(), site,
             name);
    file = open(path, O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, (off_t)size) != 0)
        fail(path);
    data = size ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : NULL;
    if (data == MAP_FAILED)
        fail(path);
    close(file);
    return data;
}

/* Not malloc: the program's arrays should keep the alignment that they have without us. */
void *hotloop_allocate(size_t count, size_t size)
{
    void *data =
        mmap(NULL, count * size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        fail("mmap");
    return data;
}

uint64_t hotloop_now_ns(void) { return hotloop_read_ns(CLOCK_MONOTONIC); }

int hotloop_team_size(void) { return omp_get_num_threads ? omp_get_num_threads() : 1; }

void hotloop_lock(uint64_t *lock)
{
    int tries = 0;
    while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE)) {
        /* A trial holds its lock for seconds, and needs the cores. */
        if (tries < 100) {
            tries++;
            sched_yield();
        } else {
            usleep(1000);
        }
    }
}

void hotloop_unlock(uint64_t *lock) { __atomic_store_n(lock, 0, __ATOMIC_RELEASE); }

/* One to one in each argument, so a single changed word always changes the digest. */
static __inline__ uint64_t mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ^ (digest >> 29);
}

uint64_t hotloop_mix(uint64_t digest, uint64_t word) { return mix(mix(digest, word), 1); }

/* A NaN's sign and payload depend on the order of operands, which C leaves to the compiler.
   The test is on the bits, because the user's flags may promise that there are no NaNs. */
#define DEFINE_HASH(name, type, infinity)                                                \
    static __inline__ uint64_t name##_load(const char *data)                             \
    {                                                                                    \
        type bits;                                                                       \
        memcpy(&bits, data, sizeof bits);                                                \
        return (type)(bits << 1) > (type)((type)(infinity) << 1) ? (type)-1 : bits;      \
    }                                                                                    \
    static uint64_t name(uint64_t digest, const char *data, size_t size)                 \
    {                                                                                    \
        const size_t step = sizeof(type);                                                \
        uint64_t a = 1, b = 2, c = 3, d = 4;                                             \
        for (; size >= 4 * step; size -= 4 * step, data += 4 * step) {                   \
            a = mix(a, name##_load(data));                                               \
            b = mix(b, name##_load(data + step));                                        \
            c = mix(c, name##_load(data + 2 * step));                                    \
            d = mix(d, name##_load(data + 3 * step));                                    \
        }                                                                                \
        for (; size >= step; size -= step, data += step)                                 \
            a = mix(a, name##_load(data));                                               \
        return mix(mix(mix(mix(digest, a), b), c), d);                                   \
    }

DEFINE_HASH(hash_binary16, uint16_t, 0x7c00)
DEFINE_HASH(hash_binary32, uint32_t, 0x7f800000)
DEFINE_HASH(hash_binary64, uint64_t, UINT64_C(0x7ff0000000000000))

static uint64_t hash_bytes(uint64_t digest, const char *data, size_t size)
{
    uint64_t words[2], other = 1;
    for (; size >= sizeof words; size -= sizeof words, data += sizeof words) {
        memcpy(words, data, sizeof words);
        digest = mix(digest, words[0]);
        other = mix(other, words[1]);
    }
    words[0] = words[1] = 0;
    memcpy(words, data, size);
    return mix(mix(mix(digest, other), words[0]), words[1]);
}

static uint64_t hash_wide(uint64_t digest, uint64_t format, const char *data, size_t size)
{
    for (; size >= 16; size -= 16, data += 16) {
        uint64_t low, high;
        int is_nan;
        memcpy(&low, data, 8);
        memcpy(&high, data + 8, 8);
        if (format == HOTLOOP_X87) {
            high &= 0xffff; /* the other six bytes are padding */
            is_nan = (high & 0x7fff) == 0x7fff && low << 1 != 0;
        } else {
            is_nan = (high << 1 | (low != 0)) > UINT64_C(0xfffe) << 48;
        }
        digest = is_nan ? mix(digest, UINT64_MAX) : mix(mix(digest, low), high);
    }
    return digest;
}

static uint64_t hash_elements(uint64_t digest, uint64_t format, const char *data, size_t size)
{
    switch (format) {
    case HOTLOOP_BINARY16:
        return hash_binary16(digest, data, size);
    case HOTLOOP_BINARY32:
        return hash_binary32(digest, data, size);
    case HOTLOOP_BINARY64:
        return hash_binary64(digest, data, size);
    case HOTLOOP_X87:
    case HOTLOOP_BINARY128:
        return hash_wide(digest, format, data, size);
    default:
        return hash_bytes(digest, data, size);
    }
}

typedef uint32_t lanes __attribute__((vector_size(32)));
enum { BLOCK = 4 * sizeof(lanes) };

#define MIX_LANES(state, offset)                                 \
    do {                                                         \
        lanes words;                                             \
        memcpy(&words, data + (offset) * sizeof words, sizeof words); \
        special |= (lanes)((words & mask) == wanted);            \
        state = (state ^ words) * 0x9e3779b1u;                   \
        state ^= state >> 15;                                    \
    } while (0)

/* Whole blocks, at the speed of memory. Each step is one to one, as in `mix`. Returns 0, and
   leaves the digest alone, if a word has all the bits of `exponent`: it may be a NaN. */
#ifdef __x86_64__
__attribute__((target("avx2")))
#endif
static int hash_blocks(uint64_t *digest, uint64_t exponent, const char *data, size_t size)
{
    const uint64_t exponents[4] = {exponent, exponent, exponent, exponent};
    lanes a = {1, 2, 3, 4, 5, 6, 7, 8}, b = a + 8, c = a + 16, d = a + 24, special = {0};
    lanes mask, wanted, states[4];
    int lane;
    memcpy(&mask, exponents, sizeof mask);
    wanted = mask | (lanes)(mask == 0);
    for (; size; size -= BLOCK, data += BLOCK) {
        MIX_LANES(a, 0);
        MIX_LANES(b, 1);
        MIX_LANES(c, 2);
        MIX_LANES(d, 3);
    }
    for (lane = 0; lane < 8; lane++)
        if (special[lane])
            return 0;
    states[0] = a, states[1] = b, states[2] = c, states[3] = d;
    *digest = hash_bytes(*digest, (const char *)states, sizeof states);
    return 1;
}

static int has_vectors(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2");
#else
    return 1;
#endif
}

uint64_t hotloop_hash(uint64_t digest, uint64_t format, const char *data, size_t size)
{
    size_t whole = size - size % BLOCK;
    uint64_t exponent = format == HOTLOOP_BINARY64   ? UINT64_C(0x7ff0000000000000)
                        : format == HOTLOOP_BINARY32 ? UINT64_C(0x7f8000007f800000)
                                                     : 0;
    if (format == HOTLOOP_ADDRESS) /* differs from run to run */
        return digest;
    if (size < 4 * BLOCK || !(exponent || format == HOTLOOP_INTEGER) || !has_vectors()
        || !hash_blocks(&digest, exponent, data, whole))
        whole = 0;
    return hash_elements(digest, format, data + whole, size - whole);
}
