/* Notes where the program's own code allocates. The linker's --wrap leads its calls here. */
#include "tracer.h"

/* Smaller blocks are only added up, and the second half of the log is kept for large ones. */
enum { SMALL = 256, LARGE = 1 << 16, RECENT = 4096 };

struct process *hotloop_process;
uint16_t *hotloop_first_writers;
const uint64_t *hotloop_window_count;

static void *noted(void *start, size_t size, uintptr_t caller)
{
    static uint32_t recent[RECENT];
    struct process *own = hotloop_process;
    uint32_t *last = &recent[hotloop_mix(0, (uintptr_t)start) % RECENT];
    uint64_t index;
    if (!own || !start)
        return start;
    if (size < SMALL || own->block_count >= (size < LARGE ? MOST_BLOCKS / 2 : MOST_BLOCKS)) {
        own->small_bytes += size + 2 * sizeof size; /* with the allocator's header */
        return start;
    }
    if (own->blocks[*last].start == (uintptr_t)start && own->blocks[*last].size == size
        && own->blocks[*last].caller == caller
        && own->blocks[*last].window == *hotloop_window_count)
        return start;
    index = __atomic_fetch_add(&own->block_count, 1, __ATOMIC_RELAXED);
    if (index < MOST_BLOCKS) {
        own->blocks[index] = (struct block){(uintptr_t)start, size, caller, *hotloop_window_count};
        *last = (uint32_t)index;
    }
    return start;
}

#define WRAP(linkage, name, parameters, arguments, size) \
    void *__real_##name parameters linkage;              \
    void *__wrap_##name parameters { return noted(__real_##name arguments, size, CALLER); }

WRAP(, malloc, (size_t size), (size), size)
WRAP(, calloc, (size_t count, size_t size), (count, size), count * size)
WRAP(, realloc, (void *old, size_t size), (old, size), size)
WRAP(, aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
WRAP(, memalign, (size_t alignment, size_t size), (alignment, size), size)
/* C++'s `new` and `new[]`, which a program in another language lacks. */
WRAP(__attribute__((weak)), _Znwm, (size_t size), (size), size)
WRAP(__attribute__((weak)), _Znam, (size_t size), (size), size)

int __real_posix_memalign(void **, size_t, size_t);
int __wrap_posix_memalign(void **start, size_t alignment, size_t size)
{
    int error = __real_posix_memalign(start, alignment, size);
    noted(error ? NULL : *start, size, CALLER);
    return error;
}

void *__real_memset(void *, int, size_t);
void *__wrap_memset(void *start, int value, size_t size)
{
    if (hotloop_first_writers && size)
        hotloop_note_writes(start, size);
    return __real_memset(start, value, size);
}
