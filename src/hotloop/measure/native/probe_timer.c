/* Adds up the time that threads spend in one function, counting recursion once. */
#include "probe_common.h"

int hotloop_timer_start(void);
void hotloop_timer_stop(int *unused);

static uint64_t *total_ns;
static __thread uint64_t depth, start_ns;

__attribute__((constructor(101))) static void open_total(void)
{
    if (hotloop_site_count())
        total_ns = hotloop_map_own(0, "total", sizeof *total_ns);
}

/* Both ends stay calls that may touch any memory, even under link-time optimisation, so that
   the compiler moves no work past them. */
__attribute__((noinline)) int hotloop_timer_start(void)
{
    if (depth++ == 0)
        start_ns = hotloop_now_ns();
    __asm__ volatile("" ::: "memory");
    return 0;
}

__attribute__((noinline)) void hotloop_timer_stop(int *unused)
{
    __asm__ volatile("" : : "r"(unused) : "memory");
    if (--depth == 0 && total_ns)
        __atomic_fetch_add(total_ns, hotloop_now_ns() - start_ns, __ATOMIC_RELAXED);
}

/* exit() runs no cleanup functions. */
__attribute__((destructor)) static void stop_at_exit(void)
{
    if (depth) {
        depth = 1;
        hotloop_timer_stop(NULL);
    }
}
