/* Times the variants of a site at a picked call, each in a forked copy of the program.
   Arm 0 is the original. The parent's data is never touched, so it can go on afterwards. */
#include "probe_common.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

int omp_in_parallel(void) __attribute__((weak));
int omp_pause_resource_all(int) __attribute__((weak));
void omp_set_num_threads(int) __attribute__((weak));
int kmp_get_blocktime(void) __attribute__((weak));

#define MS UINT64_C(1000000)
#define WINDOW_NS (25 * MS)  /* a short nest is repeated for so long */
#define SLACK_NS (100 * MS)  /* starting threads and losing the core must not look like a hang */
#define CUT_OFF 1.5
enum { MAX_REPEATS = 2048, MIN_REPEATS = 3, LEADERS = 3, EXTRA_ROUNDS = 3, PAUSE_HARD = 2 };
enum progress { AHEAD, REACHED, DONE };
enum outcome { SKIPPED, TIMED, SLOWER, CRASHED, UNBUILDABLE };

struct pick {
    uint64_t call, budget_ns, survey_ns, trust_survey;
    double to_beat; /* a ratio to the original, at most 1 */
    uint64_t progress;
};

struct arm {
    uint64_t outcome, ns, has_digest, digest, integer_digest;
};

struct site {
    struct pick *picks;
    struct arm *arms; /* a row for each pick */
    struct hotloop_output *outputs;
    size_t pick_count, arm_count, array_count;
    uint64_t calls;
};

struct run {
    char *first;
    size_t size;
};

static struct site *sites;
static int site_count;
static size_t picks_left;
static pid_t first_process;

/* The trial in progress, which belongs to the thread that holds the lock. */
static uint64_t lock;
static struct site *site;
static struct pick *pick;
static struct arm *arms;
static struct run *runs;
static size_t run_count, run_capacity, saved_size;
static char *saved;
static int out_of_memory;

/* In a child. */
static int in_child;
static size_t chosen, repeats;
static uint64_t limit_ns, first_start_ns, start_ns, armed_ns, times[MAX_REPEATS];
static uint64_t digest, integer_digest;

__attribute__((constructor(101))) static void open_sites(void)
{
    int number;
    site_count = hotloop_site_count();
    first_process = getpid();
    sites = hotloop_allocate((size_t)site_count, sizeof *sites);
    for (number = 0; number < site_count; number++) {
        struct site *each = &sites[number];
        size_t size;
        each->outputs = hotloop_map(number, "outputs", NULL);
        each->array_count = (size_t)*(uint64_t *)hotloop_map(number, "arrays", NULL);
        each->picks = hotloop_map(number, "picks", &size);
        each->pick_count = size / sizeof *each->picks;
        each->arms = hotloop_map(number, "arms", &size);
        each->arm_count = size / sizeof *each->arms / each->pick_count;
        picks_left += each->pick_count;
    }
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

int hotloop_picked(int number)
{
    uint64_t call;
    size_t index;
    if (in_child || number >= site_count)
        return 0;
    call = __atomic_add_fetch(&sites[number].calls, 1, __ATOMIC_RELAXED);
    for (index = 0; index < sites[number].pick_count; index++) {
        if (sites[number].picks[index].call != call)
            continue;
        /* Every process that the program forks itself counts from the same number. */
        if (!__sync_bool_compare_and_swap(&sites[number].picks[index].progress, AHEAD, REACHED))
            return 0;
        hotloop_lock(&lock);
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

/* Returns 1 in the child, and 0 in the parent once the child has ended. */
static int try_arm(size_t arm)
{
    int status = 0, serial = omp_in_parallel && omp_in_parallel();
    pid_t parent = getpid(), child;
    chosen = arm;
    limit_ns = limit_for(arm);
    child = fork();
    if (child == 0) {
        become_child(parent, serial);
        return 1;
    }
    if (child < 0)
        return 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status != 0 && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM))
        arms[arm].outcome = CRASHED;
    else
        arms[arm].outcome = arms[arm].ns ? TIMED : SLOWER; /* an earlier round's time stands */
    return 0;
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

/* Returns 1 in a child. */
static int retime_leaders(uint64_t deadline_ns, uint64_t overhead_ns)
{
    int round;
    for (round = 0; round < EXTRA_ROUNDS; round++) {
        uint64_t cost_ns = 0;
        size_t arm, leaders = 0;
        for (arm = 0; arm < site->arm_count; arm++) {
            if (is_leader(arm)) {
                cost_ns += arms[arm].ns + overhead_ns;
                leaders++;
            }
        }
        if (leaders < 2 || hotloop_now_ns() + cost_ns > deadline_ns)
            break;
        for (arm = 0; arm < site->arm_count; arm++)
            if (is_leader(arm) && try_arm(arm))
                return 1;
    }
    return 0;
}

/* Returns 1 in a child. */
static int try_arms(uint64_t began_ns)
{
    uint64_t deadline_ns = began_ns + pick->budget_ns, saving_ns = hotloop_now_ns() - began_ns;
    const struct arm *earlier = NULL;
    size_t arm, index, tried = 0;
    for (index = 0; index < site->pick_count; index++)
        if (site->picks[index].progress == DONE)
            earlier = site->arms + index * site->arm_count;
    if (pick->trust_survey) {
        arms[0].outcome = TIMED;
        arms[0].ns = pick->survey_ns;
    } else if (arms[0].outcome != UNBUILDABLE && try_arm(0)) {
        return 1;
    }
    for (arm = 1; arm < site->arm_count; arm++) {
        /* A time is of use only if every pick has one, so the first pick settles who takes part. */
        int takes_part =
            earlier ? earlier[arm].outcome == TIMED : !tried || hotloop_now_ns() < deadline_ns;
        if (!takes_part || arms[arm].outcome == UNBUILDABLE)
            continue;
        tried++;
        if (try_arm(arm))
            return 1;
    }
    return retime_leaders(deadline_ns, WINDOW_NS + saving_ns);
}

/* Returns 1 in a child. */
static int lead_trial(void)
{
    uint64_t began_ns = hotloop_now_ns();
    struct sigaction plain, theirs;
    int saved_errno = errno;
    save();
    /* A child of libgomp would wait for pooled threads that the fork did not copy. LLVM's
       run-time handles forks itself. */
    if (omp_pause_resource_all && !kmp_get_blocktime && !omp_in_parallel())
        omp_pause_resource_all(PAUSE_HARD);
    memset(&plain, 0, sizeof plain);
    plain.sa_handler = SIG_DFL;
    sigaction(SIGCHLD, &plain, &theirs);
    if (try_arms(began_ns))
        return 1;
    sigaction(SIGCHLD, &theirs, NULL);
    free(saved);
    pick->progress = DONE;
    if (--picks_left == 0 && getpid() == first_process)
        _exit(0);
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
}

static int has_enough(void)
{
    if (!saved || repeats == MAX_REPEATS || times[repeats - 1] >= WINDOW_NS)
        return 1;
    return repeats >= MIN_REPEATS && hotloop_now_ns() - first_start_ns >= WINDOW_NS;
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

/* Returns 1 in a child for as long as it should run its arm, and 0 in the parent at the end. */
int hotloop_repeat(void)
{
    if (!in_child && !lead_trial())
        return 0;
    if (repeats == 1) {
        arms[chosen].digest = digest;
        arms[chosen].integer_digest = integer_digest;
        arms[chosen].has_digest = 1;
    }
    if (repeats && has_enough()) {
        set_alarm(0);
        report();
        _exit(0);
    }
    restore();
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
    if (output->format == HOTLOOP_INTEGER && (size_t)number < site->array_count)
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
