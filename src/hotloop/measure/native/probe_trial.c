/* Times the variants of a site at a picked call, in a forked copy of the program. Arm 0 is the
   original. The parent's data is never touched, so it can go on afterwards. Short arms take turns
   in one child, since a fork and its page faults would cost more than they do. */
#include "probe_common.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

int omp_in_parallel(void) __attribute__((weak));
int omp_pause_resource_all(int) __attribute__((weak));
void omp_set_num_threads(int) __attribute__((weak));
int kmp_get_blocktime(void) __attribute__((weak));

#define MS UINT64_C(1000000)
#define LONG_NS (25 * MS)    /* such an arm runs once, and the next one gets a new child */
#define SLACK_NS (100 * MS)  /* starting threads and losing the core must not look like a hang */
#define LINE 64
#define CUT_OFF 1.5
enum { MAX_REPEATS = 2048, MIN_REPEATS = 3, LEADERS = 3, EXTRA_ROUNDS = 3, PAUSE_HARD = 2 };
enum progress { AHEAD, REACHED, DONE };
enum outcome { SKIPPED, TIMED, SLOWER, CRASHED, UNBUILDABLE };

struct pick {
    uint64_t call, budget_ns, survey_ns, trust_survey;
    uint64_t window_ns; /* a short arm is repeated for so long */
    uint64_t evicted_bytes; /* read before each repetition, to empty the caches */
    double to_beat; /* a ratio to the original, at most 1 */
    uint64_t progress;
};

struct arm {
    uint64_t outcome, ns, has_digest, digest, integer_digest;
};

struct plan {
    uint64_t array_count, arm_count, rank, shared_out;
    uint64_t calls; /* so far, in all processes of that rank */
};

struct site {
    struct plan *plan;
    struct pick *picks;
    struct arm *arms; /* a row for each pick */
    struct hotloop_output *outputs;
    size_t pick_count, arm_count;
};

/* Shared with the children, so that the parent can go on where one of them ended. */
struct turn {
    size_t arm, tried, finished_in_child;
    uint64_t first_ns; /* of this turn's first repetition, once that has ended */
    int round, is_running, is_over;
};

struct run {
    char *first;
    size_t size;
};

static struct site *sites;
static int site_count;
static uint64_t spare_ns; /* what earlier picks left of their budgets */

/* The trial in progress, which belongs to the thread that holds the lock. */
static uint64_t lock;
static struct site *site;
static struct pick *pick;
static struct arm *arms;
static const struct arm *earlier_arms;
static struct turn *turn;
static uint64_t deadline_ns, saving_ns;
static struct run *runs;
static size_t run_count, run_capacity, saved_size;
static char *saved, *evicting;
static int out_of_memory;

/* In a child. */
static int in_child;
static size_t chosen, repeats;
static uint64_t limit_ns, first_start_ns, start_ns, armed_ns, times[MAX_REPEATS];
static uint64_t digest, integer_digest;

__attribute__((constructor(101))) static void open_sites(void)
{
    int number, count = hotloop_site_count();
    if (!count)
        return;
    hotloop_join_crew();
    sites = hotloop_allocate((size_t)count, sizeof *sites);
    for (number = 0; number < count; number++) {
        struct site *each = &sites[number];
        size_t size;
        each->plan = hotloop_map(number, "plan", NULL);
        each->outputs = hotloop_map(number, "outputs", NULL);
        each->picks = hotloop_map(number, "picks", &size);
        if (each->plan->rank == (uint64_t)hotloop_rank())
            each->pick_count = size / sizeof *each->picks;
        each->arms = hotloop_map(number, "arms", NULL);
        each->arm_count = (size_t)each->plan->arm_count;
    }
    site_count = count;
}

static void note_run(int output, char *first, size_t count)
{
    size_t size = count * site->outputs[output].element_size;
    if (out_of_memory)
        return;
    saved_size += size;
    if (run_count && runs[run_count - 1].first + runs[run_count - 1].size == first) {
        runs[run_count - 1].size += size;
        return;
    }
    if (run_count == run_capacity) {
        struct run *larger = realloc(runs, (2 * run_capacity + 64) * sizeof *runs);
        out_of_memory = !larger;
        if (out_of_memory)
            return;
        runs = larger;
        run_capacity = 2 * run_capacity + 64;
    }
    runs[run_count].first = first;
    runs[run_count++].size = size;
}

/* The parent copies once for all its children. Without a copy, each runs its variant once. */
static void save(void)
{
    size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE), at = 0, run;
    saved = out_of_memory || saved_size > memory / 8 ? NULL : malloc(saved_size + 1);
    for (run = 0; saved && run < run_count; at += runs[run++].size)
        memcpy(saved + at, runs[run].first, runs[run].size);
}

/* Before the first repetition, this pays for copy-on-write. */
static void restore(void)
{
    size_t at = 0, run, byte;
    for (run = 0; run < run_count; at += runs[run++].size) {
        volatile char *first = runs[run].first;
        if (saved)
            memcpy(runs[run].first, saved + at, runs[run].size);
        else
            for (byte = 0; byte < runs[run].size; byte += 4096)
                first[byte] = first[byte];
    }
}

static void evict(void)
{
    volatile char *bytes = evicting;
    size_t at;
    for (at = 0; evicting && at < pick->evicted_bytes; at += LINE)
        (void)bytes[at];
}

int hotloop_picked(int number)
{
    uint64_t call;
    size_t index;
    if (in_child || number >= site_count || !sites[number].pick_count)
        return 0;
    /* A child has one thread, and would wait for the rest of the team for ever. */
    if (sites[number].plan->shared_out && hotloop_team_size() > 1)
        return 0;
    call = __atomic_add_fetch(&sites[number].plan->calls, 1, __ATOMIC_RELAXED);
    for (index = 0; index < sites[number].pick_count; index++) {
        if (sites[number].picks[index].call != call)
            continue;
        sites[number].picks[index].progress = REACHED;
        hotloop_lock(&lock);
        hotloop_halt_others();
        site = &sites[number];
        pick = &site->picks[index];
        arms = site->arms + index * site->arm_count;
        run_count = saved_size = 0;
        out_of_memory = 0;
        hotloop_visitor = note_run;
        return 1;
    }
    return 0;
}

static void become_child(pid_t parent, int serial)
{
    static const int fatal[] = {SIGALRM, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t signals;
    size_t index;
    in_child = 1;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    prctl(PR_SET_DUMPABLE, 0);
    sigemptyset(&signals);
    for (index = 0; index < sizeof fatal / sizeof *fatal; index++) {
        signal(fatal[index], SIG_DFL);
        sigaddset(&signals, fatal[index]);
    }
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    /* LLVM's run-time forgets across a fork that it was in a parallel region. */
    if (serial && omp_set_num_threads)
        omp_set_num_threads(1);
}

static uint64_t original_ns(void) { return arms[0].ns ? arms[0].ns : pick->survey_ns; }

static uint64_t limit_for(size_t arm)
{
    double best = pick->to_beat * (double)original_ns();
    size_t other;
    if (arm == 0)
        return 10 * (pick->survey_ns + SLACK_NS);
    for (other = 1; other < site->arm_count; other++)
        if (arms[other].outcome == TIMED && (double)arms[other].ns < best)
            best = (double)arms[other].ns;
    return (uint64_t)(CUT_OFF * best) + SLACK_NS;
}

/* Whether the arm stands among the few best, close enough to the best for noise to decide. */
static int is_leader(size_t arm)
{
    size_t other, ahead = 0;
    if (arms[arm].outcome != TIMED)
        return 0;
    if (arm == 0 && !pick->trust_survey)
        return 1; /* every ratio depends on it */
    for (other = 0; other < site->arm_count; other++) {
        if (arms[other].outcome != TIMED || arms[other].ns >= arms[arm].ns)
            continue;
        if (CUT_OFF * (double)arms[other].ns < (double)arms[arm].ns)
            return 0;
        ahead++;
    }
    return ahead < LEADERS;
}

/* A time is of use only if every pick has one, so the first pick settles who takes part. */
static int takes_part(size_t arm)
{
    if (arms[arm].outcome == UNBUILDABLE)
        return 0;
    if (arm == 0)
        return !pick->trust_survey;
    if (earlier_arms)
        return earlier_arms[arm].outcome == TIMED;
    return !turn->tried++ || hotloop_now_ns() < deadline_ns + spare_ns;
}

static int can_retime_leaders(void)
{
    uint64_t cost_ns = 0;
    size_t arm, leaders = 0;
    for (arm = 0; arm < site->arm_count; arm++) {
        if (is_leader(arm)) {
            cost_ns += arms[arm].ns + pick->window_ns + saving_ns;
            leaders++;
        }
    }
    return leaders >= 2 && hotloop_now_ns() + cost_ns <= deadline_ns;
}

/* Each arm has a turn, and then the leaders have more. Returns 0 after the last. */
static int next_turn(void)
{
    while (!turn->is_over) {
        if (++turn->arm == site->arm_count) {
            turn->arm = 0;
            turn->is_over = ++turn->round > EXTRA_ROUNDS || !can_retime_leaders();
        }
        if (!turn->is_over && (turn->round ? is_leader(turn->arm) : takes_part(turn->arm)))
            return 1;
    }
    return 0;
}

static void begin_turn(void)
{
    chosen = turn->arm;
    limit_ns = limit_for(chosen);
    repeats = 0;
    digest = integer_digest = 0;
    turn->first_ns = 0;
    turn->is_running = 1;
}

/* Returns whether the turn must be taken again: an earlier arm may be to blame for a crash. */
static int note_end_of_child(int status)
{
    struct arm *arm = &arms[turn->arm];
    if (!turn->is_running)
        return 0;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
        /* An arm that has once ended in time has only lost its core, and that time stands. */
        arm->ns = arm->ns ? arm->ns : turn->first_ns;
        arm->outcome = arm->ns ? TIMED : SLOWER;
        return 0;
    }
    if (turn->finished_in_child)
        return 1;
    arm->outcome = CRASHED;
    return 0;
}

/* Returns 1 in a child. */
static int try_arms(void)
{
    int again = 0, serial = omp_in_parallel && omp_in_parallel();
    pid_t parent = getpid();
    turn->arm = (size_t)-1;
    while (again || next_turn()) {
        int status = 0;
        pid_t child;
        begin_turn();
        turn->finished_in_child = 0;
        child = fork();
        if (child == 0) {
            become_child(parent, serial);
            return 1;
        }
        if (child < 0)
            break;
        while (waitpid(child, &status, 0) < 0 && errno == EINTR)
            continue;
        again = note_end_of_child(status);
    }
    return 0;
}

/* A child of libgomp would wait for pooled threads that the fork did not copy, and between arms
   they would spin. LLVM's run-time handles forks itself. */
static void end_pooled_threads(void)
{
    if (omp_pause_resource_all && !kmp_get_blocktime && !omp_in_parallel())
        omp_pause_resource_all(PAUSE_HARD);
}

static void begin_trial(void)
{
    uint64_t began_ns = hotloop_now_ns();
    size_t index;
    save();
    saving_ns = hotloop_now_ns() - began_ns;
    /* Unwritten pages are all one page of zeros. */
    if ((evicting = pick->evicted_bytes ? malloc((size_t)pick->evicted_bytes) : NULL))
        memset(evicting, 1, (size_t)pick->evicted_bytes);
    deadline_ns = began_ns + pick->budget_ns;
    earlier_arms = NULL;
    for (index = 0; index < site->pick_count; index++)
        if (site->picks[index].progress == DONE)
            earlier_arms = site->arms + index * site->arm_count;
    if (pick->trust_survey) {
        arms[0].outcome = TIMED;
        arms[0].ns = pick->survey_ns;
    }
    end_pooled_threads();
}

/* Returns 1 in a child. */
static int lead_trial(void)
{
    struct sigaction plain, theirs;
    int saved_errno = errno;
    uint64_t now_ns;
    begin_trial();
    memset(&plain, 0, sizeof plain);
    plain.sa_handler = SIG_DFL;
    sigaction(SIGCHLD, &plain, &theirs);
    turn = mmap(NULL, sizeof *turn, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (turn != MAP_FAILED) {
        if (try_arms())
            return 1;
        munmap(turn, sizeof *turn);
    }
    sigaction(SIGCHLD, &theirs, NULL);
    free(saved);
    free(evicting);
    now_ns = hotloop_now_ns();
    spare_ns = deadline_ns + spare_ns > now_ns ? deadline_ns + spare_ns - now_ns : 0;
    pick->progress = DONE;
    hotloop_finish_task();
    hotloop_unlock(&lock);
    errno = saved_errno;
    return 0;
}

static int by_size(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Noise only adds time. The lower quartile leaves out that and the warm-up, yet is no fluke. */
static void report(void)
{
    uint64_t ns;
    qsort(times, repeats, sizeof *times, by_size);
    ns = times[repeats / 4];
    if (!arms[chosen].ns || ns < arms[chosen].ns)
        arms[chosen].ns = ns;
    arms[chosen].outcome = TIMED;
    turn->is_running = 0;
    turn->finished_in_child++;
}

static int has_enough(void)
{
    if (!saved || repeats == MAX_REPEATS || times[repeats - 1] >= LONG_NS)
        return 1;
    return repeats >= MIN_REPEATS && hotloop_now_ns() - first_start_ns >= pick->window_ns;
}

static void set_alarm(uint64_t ns)
{
    struct itimerval timer;
    memset(&timer, 0, sizeof timer);
    timer.it_value.tv_sec = (time_t)(ns / 1000000000);
    timer.it_value.tv_usec = (suseconds_t)(ns % 1000000000 / 1000);
    setitimer(ITIMER_REAL, &timer, NULL);
    armed_ns = ns ? hotloop_now_ns() : 0;
}

/* Returns 1 in a child for as long as it should run arms, and 0 in the parent at the end. */
int hotloop_repeat(void)
{
    if (!in_child && !lead_trial())
        return 0;
    if (repeats == 1) {
        arms[chosen].digest = digest;
        arms[chosen].integer_digest = integer_digest;
        arms[chosen].has_digest = 1;
        turn->first_ns = times[0];
    }
    if (repeats && has_enough()) {
        set_alarm(0);
        report();
        if (!saved || times[0] >= LONG_NS || !next_turn())
            _exit(0);
        end_pooled_threads();
        begin_turn();
    }
    restore();
    evict();
    return 1;
}

int hotloop_start(int arm)
{
    if ((size_t)arm != chosen)
        return 0;
    /* A system call before each repetition would disturb the shortest nests. */
    if (hotloop_now_ns() - armed_ns > 5 * MS)
        set_alarm(limit_ns);
    start_ns = hotloop_now_ns();
    if (!repeats)
        first_start_ns = start_ns;
    return 1;
}

void hotloop_stop(void)
{
    times[repeats] = hotloop_now_ns() - start_ns + 1;
    repeats++;
}

static void add_to_digest(int number, char *first, size_t count)
{
    const struct hotloop_output *output = &site->outputs[number];
    uint64_t hash = hotloop_hash(0, output->format, first, count * output->element_size);
    digest = hotloop_mix(digest, hash);
    /* A scalar may never have been set, so it cannot show that a variant is wrong. */
    if (output->format == HOTLOOP_INTEGER && (size_t)number < site->plan->array_count)
        integer_digest = hotloop_mix(integer_digest, hash);
}

int hotloop_wants_digest(void)
{
    if (repeats != 1)
        return 0;
    set_alarm(0);
    hotloop_visitor = add_to_digest;
    return 1;
}
