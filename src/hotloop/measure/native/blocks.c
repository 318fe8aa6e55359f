/* Gives each thread its own block counters, at the address in %gs. See blocks/assembler.py.
 *
 * The counters are in a file that is mapped shared, one for each MPI rank. A thread that ends
 * leaves its set to the next one.
 */
#include "process.h"

#include "launch.h"
#include "rank_file.h"

#include <asm/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SLOTS = 1 << 17, SETS = 512 };

static struct {
    uint64_t sets_used; /* more than SETS if some threads got none */
    uint64_t is_taken[SLOTS - 1];
    uint64_t sets[SETS][SLOTS];
} *table;

static uint64_t unread[SLOTS];
static pthread_key_t thread_end;

static void count_in(uint64_t *set) { syscall(SYS_arch_prctl, ARCH_SET_GS, set); }

static void count_in_vain(void) { count_in(unread); }

/* The constructors of the user's libraries run before ours. */
__attribute__((used, section(".preinit_array"))) static void (*const first)(void) = count_in_vain;

static void leave_set(void *is_taken) {
    count_in_vain();
    __atomic_store_n((uint64_t *)is_taken, 0, __ATOMIC_RELEASE);
}

static void take_set(void) {
    uint64_t set = 0;
    while (set < SETS && __atomic_exchange_n(&table->is_taken[set], 1, __ATOMIC_ACQUIRE)) set++;
    for (uint64_t used = table->sets_used; used <= set; used = table->sets_used)
        __sync_bool_compare_and_swap(&table->sets_used, used, set + 1);
    count_in(set < SETS ? table->sets[set] : unread);
    pthread_setspecific(thread_end, set < SETS ? &table->is_taken[set] : NULL);
}

static int follows_threads(void) { return table != NULL; }

static void start_thread(int number) {
    (void)number;
    take_set();
}

__attribute__((constructor(101))) static void start_counting(void) {
    const char *folder = getenv("HOTLOOP_BLOCKS");
    table = folder ? map_rank_file(folder, sizeof *table) : NULL;
    if (!table) return;
    pthread_key_create(&thread_end, leave_set);
    pthread_atfork(NULL, NULL, take_set);
    take_set();
}
