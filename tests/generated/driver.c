/* Runs versions beside their originals, on arrays that end with the last element in use.

   Each line of input is a trial: version, n, m, a way of overlapping, and two arrays for that.
   Each line of output is a trial's outcome. The first that fails ends the run. */
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "driver.h"

enum { MOST_PASSES = 30000, MOST_ROWS = 4096, MOST_ELEMENTS = 60000, KEPT = 5 };
enum { ENDLESS_CPU_S = 5 };
enum overlap { APART, SAME_START, BY_ONE_ELEMENT, IN_ITSELF };

static const struct program *program;
static jmp_buf unfit;
static int passes, fallbacks;
static struct use { int extents[3], last[3], row_lengths[MOST_ROWS]; } uses[MOST_ARRAYS];

struct memory {
    struct block { char *at; long count; enum kind kind; } blocks[MOST_ARRAYS * MOST_ROWS];
    int count, extents[MOST_ARRAYS][3];
    void *arrays[MOST_ARRAYS];
    double *kept;
};

void fell_back_(void) { __atomic_store_n(&fallbacks, 1, __ATOMIC_RELAXED); }

void work(void) {
    if (++passes > MOST_PASSES) longjmp(unfit, 1);
}

static double content(enum kind kind, long at) {
    switch (kind) {
    case AT: return program->base + at * at % 7;
    case STARTS: return program->base + 2 * at + at % 3;
    case MASK: return at % 5 % 2;
    case INT: return at * 37 % 11 - 4;
    default: return (at * 37 % 101) / 53.0 - 0.7;
    }
}

long touch(int array, long plane, long row, long column) {
    struct use *use = &uses[array];
    long at[3] = {plane, row, column}, later = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (at[axis] < 0 || at[axis] >= (axis < 2 ? MOST_ROWS : MOST_ELEMENTS)) longjmp(unfit, 1);
        if (at[axis] >= use->extents[axis]) use->extents[axis] = at[axis] + 1;
        later = later ? later : at[axis] - use->last[axis];
    }
    for (int axis = 0; later > 0 && axis < 3; axis++) use->last[axis] = at[axis];
    if (column >= use->row_lengths[row]) use->row_lengths[row] = column + 1;
    return content(program->arrays[array].kind, column);
}

static int size_of(enum kind kind) { return kind == DOUBLE ? sizeof(double) : sizeof(int); }
static long box(const int *extents) { return (long)extents[0] * extents[1] * extents[2]; }

static long last_in_use(int array, const int *extents) {
    const int *last = uses[array].last;
    return uses[array].extents[2] ? ((long)last[0] * extents[1] + last[1]) * extents[2] + last[2] : -1;
}

static char *allocated(struct memory *memory, enum kind kind, long count) {
    char *at = malloc(count * size_of(kind));
    long first = kind >= AT ? 0 : 13 * memory->count;
    for (long each = 0; each < count; each++) {
        double value = content(kind, first + each);
        if (kind == DOUBLE) ((double *)at)[each] = value;
        else if (kind == FLOAT) ((float *)at)[each] = value;
        else ((int *)at)[each] = value;
    }
    memory->blocks[memory->count++] = (struct block){at, count, kind};
    return at;
}

/* Arrays that overlap all get the greatest extents. Returns the size of the largest. */
static long choose_extents(struct memory *memory, enum overlap overlap) {
    long largest = 0;
    for (int array = 0; array < program->count; array++) {
        int *extents = memory->extents[array], first = 3 - program->arrays[array].rank;
        for (int axis = 0; axis < 3; axis++) {
            extents[axis] = axis != first;
            for (int other = 0; other < program->count && axis >= first; other++)
                if ((overlap || other == array) && uses[other].extents[axis] > extents[axis])
                    extents[axis] = uses[other].extents[axis];
        }
        largest = box(extents) > largest ? box(extents) : largest;
    }
    return largest;
}

static void lay_out(struct memory *memory, enum overlap overlap, int first, int second) {
    long slot = choose_extents(memory, overlap);
    memory->count = 0;
    memory->kept = (double *)allocated(memory, DOUBLE, KEPT);
    char *pool = NULL;
    for (int array = 0; array < program->count; array++) {
        enum kind kind = program->arrays[array].kind;
        int *extents = memory->extents[array], rank = program->arrays[array].rank;
        int is_table = program->layout == TABLE && rank > 1, is_pooled = overlap && kind < AT;
        char *start = NULL;
        if (is_pooled) {
            int is_moved = array == second && overlap != IN_ITSELF;
            long offset = slot * (is_moved ? first : array) + 1;
            if (is_moved && overlap == BY_ONE_ELEMENT)
                offset += last_in_use(first, memory->extents[first]);
            pool = pool ? pool : allocated(memory, kind, slot * (program->count + 1) + 1);
            start = pool + offset * size_of(kind);
        } else if (!is_table) {
            long count = program->layout == SHAPED ? box(extents) : last_in_use(array, extents) + 1;
            start = allocated(memory, kind, count);
            /* A mask depends on the column alone, which is how the probe knew it. */
            for (long each = 0; kind == MASK && each < count; each++)
                ((int *)start)[each] = content(kind, each % extents[2]);
        }
        int is_folded = is_pooled && overlap == IN_ITSELF && array == first;
        if (is_table) {
            char **rows = malloc(extents[1] * sizeof *rows);
            for (int row = 0; row < extents[1]; row++)
                rows[row] = is_pooled ? start + (row >> is_folded) * extents[2] * size_of(kind)
                                      : allocated(memory, kind, uses[array].row_lengths[row]);
            start = (char *)rows;
        } else if (is_folded && program->layout == FLAT) {
            extents[2] /= 2;
        }
        memory->arrays[array] = start;
    }
}

static void release(struct memory *memory) {
    for (int block = 0; block < memory->count; block++) free(memory->blocks[block].at);
    for (int array = 0; array < program->count; array++)
        if (program->layout == TABLE && program->arrays[array].rank > 1) free(memory->arrays[array]);
}

static double element(struct block block, long at) {
    if (block.kind == DOUBLE) return ((double *)block.at)[at];
    return block.kind == FLOAT ? ((float *)block.at)[at] : (double)((int *)block.at)[at];
}

static int differ(struct block ours, struct block theirs, double tolerance) {
    if (!memcmp(ours.at, theirs.at, ours.count * size_of(ours.kind))) return 0;
    double scale = 1;
    for (long at = 0; at < ours.count; at++) scale = fmax(scale, fabs(element(ours, at)));
    for (long at = 0; at < ours.count; at++) {
        double x = element(ours, at), y = element(theirs, at);
        int is_near = tolerance && fabs(x - y) <= tolerance * scale;
        if (memcmp(&x, &y, sizeof x) && !is_near && !(isnan(x) && isnan(y)))
            return fprintf(stderr, "Element %ld is %.17g instead of %.17g.\n", at, y, x);
    }
    return 0;
}

static sigjmp_buf overflowed;

static void on_overflow(int number) { siglongjmp(overflowed, number); }

/* The original traps where a signed integer overflows. Such an input proves nothing. */
static int runs_defined(const struct version *version, int *n, int *m, struct memory *memory) {
    static struct sigaction sanitizers;
    sigaction(SIGILL, &(struct sigaction){.sa_handler = on_overflow}, &sanitizers);
    if (sigsetjmp(overflowed, 1)) return sigaction(SIGILL, &sanitizers, NULL), 0;
    program->call(version->original, n, m, memory->arrays, memory->extents, memory->kept);
    return sigaction(SIGILL, &sanitizers, NULL), 1;
}

static const char *trial(const struct version *version, int n, int m, int overlap, int first, int second) {
    static struct memory before, after;
    program = version->program;
    passes = fallbacks = 0;
    memset(uses, 0, program->count * sizeof *uses);
    if (setjmp(unfit)) return "unfit";
    program->probe(n, m);
    if (choose_extents(&before, overlap) > MOST_ELEMENTS) return "unfit";
    lay_out(&before, overlap, first, second);
    if (!runs_defined(version, &n, &m, &before)) return release(&before), "unfit";
    lay_out(&after, overlap, first, second);
    program->call(version->kernel, &n, &m, after.arrays, after.extents, after.kept);
    for (int block = 0; block < before.count; block++)
        if (differ(before.blocks[block], after.blocks[block], version->tolerance)) exit(1);
    release(&before);
    release(&after);
    return fallbacks ? "fell-back" : passes < 9 ? "idle" : "same";
}

int main(void) {
    int version, n, m, overlap, first, second;
    while (scanf("%d %d %d %d %d %d", &version, &n, &m, &overlap, &first, &second) == 6) {
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = ENDLESS_CPU_S}, NULL);
        puts(trial(&versions[version], n, m, overlap, first, second));
        fflush(stdout);
    }
}
