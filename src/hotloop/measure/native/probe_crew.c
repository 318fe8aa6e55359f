/* The processes of one run. One of them can have the others wait, or end them all.

   A rank that waits inside MPI spins, so it is sent a signal whose handler sleeps. */
#include "probe_common.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* Ignored by default, so it cannot harm a process that has not joined. */
#define CREW_SIGNAL SIGURG

enum { MOST_MEMBERS = 4096, NAP_NS = 2000000 };

struct crew {
    uint64_t tasks_left; /* set by hotloop */
    uint64_t leader, has_ended, member_count;
    uint64_t members[MOST_MEMBERS];
};

static struct crew *crew;
static pid_t joined_as;

static uint64_t load(const uint64_t *place) { return __atomic_load_n(place, __ATOMIC_ACQUIRE); }

static void wait_for_leader(int signal_number)
{
    const struct timespec nap = {0, NAP_NS};
    int saved_errno = errno;
    uint64_t leader;
    (void)signal_number;
    while (!load(&crew->has_ended) && (leader = load(&crew->leader))
           && leader != (uint64_t)getpid()) {
        if (kill((pid_t)leader, 0) != 0)
            __sync_bool_compare_and_swap(&crew->leader, leader, 0);
        nanosleep(&nap, NULL);
    }
    /* A process that the program forked goes on: its parent would miss its work. */
    if (load(&crew->has_ended) && getpid() == joined_as)
        _exit(0);
    errno = saved_errno;
}

static void signal_others(void)
{
    uint64_t index, count = load(&crew->member_count);
    for (index = 0; index < count && index < MOST_MEMBERS; index++) {
        pid_t member = (pid_t)load(&crew->members[index]);
        if (member > 0 && member != getpid())
            kill(member, CREW_SIGNAL);
    }
}

void hotloop_join_crew(void)
{
    crew = hotloop_map(0, "crew", NULL);
    joined_as = getpid();
    if (hotloop_rank_count() > 1) {
        struct sigaction action;
        uint64_t index = __atomic_fetch_add(&crew->member_count, 1, __ATOMIC_ACQ_REL);
        memset(&action, 0, sizeof action);
        action.sa_handler = wait_for_leader;
        action.sa_flags = SA_RESTART;
        sigaction(CREW_SIGNAL, &action, NULL);
        if (index < MOST_MEMBERS)
            __atomic_store_n(&crew->members[index], (uint64_t)joined_as, __ATOMIC_RELEASE);
    }
    wait_for_leader(0);
}

void hotloop_halt_others(void)
{
    while (!__sync_bool_compare_and_swap(&crew->leader, 0, (uint64_t)getpid()))
        wait_for_leader(0);
    signal_others();
}

void hotloop_finish_task(void)
{
    if (__atomic_sub_fetch(&crew->tasks_left, 1, __ATOMIC_ACQ_REL) == 0) {
        __atomic_store_n(&crew->has_ended, 1, __ATOMIC_RELEASE);
        signal_others();
        wait_for_leader(0);
    }
    __sync_bool_compare_and_swap(&crew->leader, (uint64_t)getpid(), 0);
}
