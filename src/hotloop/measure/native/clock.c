/* A clock for the program alone, which can run fast, and can repeat an earlier run's readings.
 *
 * The functions here take the place of the C library's. They answer the program, and the
 * run-times of its languages, from one line of time that starts with the process. Everyone else
 * (MPI, OpenMP, our probes) gets the real clock. Each process writes its readings to a tape, a
 * mapped file that clock.py reads. All definitions are weak, since a program may have its own.
 */
#include "process.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/times.h>
#include <unistd.h>

#pragma weak dlsym
#define WEAK __attribute__((weak, noinline))
#define IS_PROGRAMS_CALL() is_programs(__builtin_return_address(0))
#define SECOND UINT64_C(1000000000)

enum { DENSE_BITS = 18, HALF = 1 << (DENSE_BITS - 1), PLACES = 32 * HALF, MOST_OBJECTS = 64 };
enum kind { TIME_OF_DAY = 1, WHOLE_SECONDS, TICKS, USAGE, PROCESSOR, WTIME, BY_ID };

struct tape {
    uint64_t readings;       /* by the main thread */
    uint64_t kinds;          /* a digest of the functions that it called for them */
    uint64_t other_readings; /* by other threads, whose order no tape can fix */
    uint64_t span_ns, cpu_span_ns; /* real time from the first reading to the last */
    uint64_t realtime_origin_ns, monotonic_origin_ns;
    uint64_t values[PLACES];
};

static int (*library_clock)(clockid_t, struct timespec *);
static struct hotloop_code callers[MOST_OBJECTS];
static int caller_count;
static struct tape *tape;
static const struct tape *earlier;
static double speed;
static uint64_t start_ns, first_ns, first_cpu_ns, cpu_read_ns, last_ns, last_value;
static __thread int is_main_thread;

int hotloop_real_clock(clockid_t clock, struct timespec *now)
{
    return library_clock ? library_clock(clock, now) : (int)syscall(SYS_clock_gettime, clock, now);
}

static int is_programs(const void *caller)
{
    int index;
    for (index = 0; tape && index < caller_count; index++)
        if (callers[index].start <= (uintptr_t)caller && (uintptr_t)caller < callers[index].end)
            return 1;
    return 0;
}

/* A loop may ask for the time a billion times. After the first 2^DENSE_BITS readings, the clock
   moves only at HALF readings of each octave. Returns -1 for the others. */
static long place_of(uint64_t reading)
{
    int shift = reading >> DENSE_BITS ? 64 - __builtin_clzll(reading) - DENSE_BITS : 0;
    uint64_t place = (uint64_t)shift * HALF + (reading >> shift);
    return reading & ((UINT64_C(1) << shift) - 1) || place >= PLACES ? -1 : (long)place;
}

static void note_span(uint64_t reading, uint64_t now_ns)
{
    /* The CPU time takes a system call, which would show in the profile of a busy reader. */
    if (reading == 0 || now_ns - cpu_read_ns > SECOND / 1000) {
        uint64_t cpu_ns = hotloop_read_ns(CLOCK_PROCESS_CPUTIME_ID);
        if (reading == 0) {
            first_ns = now_ns;
            first_cpu_ns = cpu_ns;
        }
        cpu_read_ns = now_ns;
        tape->cpu_span_ns = cpu_ns - first_cpu_ns;
    }
    tape->span_ns = now_ns - first_ns;
}

/* Nanoseconds since the start of the process. CPU time is taken to pass as wall time does. */
static uint64_t take_reading(uint64_t kind)
{
    uint64_t now_ns = hotloop_read_ns(CLOCK_MONOTONIC), reading = tape->readings;
    long place = place_of(reading);
    if (!is_main_thread) {
        __atomic_store_n(&tape->other_readings, 1, __ATOMIC_RELAXED);
        return now_ns - start_ns;
    }
    tape->readings++;
    tape->kinds = tape->kinds * 1000003 + kind;
    if (place < 0)
        return last_value;
    if (earlier && reading < earlier->readings)
        last_value = earlier->values[place];
    else if (reading == 0)
        last_value = now_ns - start_ns;
    else
        last_value += (uint64_t)(speed * (double)(now_ns - last_ns));
    last_ns = now_ns;
    note_span(reading, now_ns);
    return tape->values[place] = last_value;
}

static uint64_t origin_of(clockid_t clock)
{
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        return tape->realtime_origin_ns;
    if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
        return 0;
    return tape->monotonic_origin_ns;
}

static uint64_t answer(int for_program, clockid_t clock, uint64_t kind)
{
    return for_program ? origin_of(clock) + take_reading(kind) : hotloop_read_ns(clock);
}

static void set_timeval(struct timeval *value, uint64_t ns)
{
    value->tv_sec = (time_t)(ns / SECOND);
    value->tv_usec = (suseconds_t)(ns % SECOND / 1000);
}

WEAK int clock_gettime(clockid_t clock, struct timespec *now)
{
    uint64_t ns;
    if (!IS_PROGRAMS_CALL())
        return hotloop_real_clock(clock, now);
    ns = answer(1, clock, BY_ID + (uint64_t)(clock < 0 ? 0 : clock));
    now->tv_sec = (time_t)(ns / SECOND);
    now->tv_nsec = (long)(ns % SECOND);
    return 0;
}

WEAK int timespec_get(struct timespec *now, int base)
{
    uint64_t ns = answer(IS_PROGRAMS_CALL(), CLOCK_REALTIME, BY_ID);
    now->tv_sec = (time_t)(ns / SECOND);
    now->tv_nsec = (long)(ns % SECOND);
    return base;
}

/* Under a name of ours, because the type of its second parameter differs between libraries. */
int hotloop_time_of_day(struct timeval *, int *) __asm__("gettimeofday");
WEAK int hotloop_time_of_day(struct timeval *now, int *zone)
{
    if (zone)
        zone[0] = zone[1] = 0;
    if (now)
        set_timeval(now, answer(IS_PROGRAMS_CALL(), CLOCK_REALTIME, TIME_OF_DAY));
    return 0;
}

WEAK time_t time(time_t *copy)
{
    time_t now = (time_t)(answer(IS_PROGRAMS_CALL(), CLOCK_REALTIME, WHOLE_SECONDS) / SECOND);
    return copy ? *copy = now : now;
}

WEAK clock_t clock(void)
{
    uint64_t ns = answer(IS_PROGRAMS_CALL(), CLOCK_PROCESS_CPUTIME_ID, PROCESSOR);
    return (clock_t)(ns / (SECOND / CLOCKS_PER_SEC));
}

WEAK clock_t times(struct tms *used)
{
    uint64_t ns, tick_ns;
    if (!IS_PROGRAMS_CALL())
        return (clock_t)syscall(SYS_times, used);
    ns = take_reading(TICKS);
    tick_ns = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    if (used) {
        memset(used, 0, sizeof *used);
        used->tms_utime = (clock_t)(ns / tick_ns);
    }
    return (clock_t)((tape->monotonic_origin_ns + ns) / tick_ns);
}

int hotloop_usage(int, struct rusage *) __asm__("getrusage");
WEAK int hotloop_usage(int who, struct rusage *usage)
{
    int status = (int)syscall(SYS_getrusage, who, usage);
    if (status == 0 && who != RUSAGE_CHILDREN && IS_PROGRAMS_CALL()) {
        set_timeval(&usage->ru_utime, take_reading(USAGE));
        set_timeval(&usage->ru_stime, 0);
    }
    return status;
}

#define DEFINE_WTIME(name)                                                  \
    double name(void);                                                      \
    WEAK double name(void)                                                  \
    {                                                                       \
        if (IS_PROGRAMS_CALL())                                             \
            return 1e-9 * (double)take_reading(WTIME);                      \
        return 1e-9 * (double)(hotloop_read_ns(CLOCK_MONOTONIC) - start_ns); \
    }

DEFINE_WTIME(omp_get_wtime)
DEFINE_WTIME(omp_get_wtime_)
DEFINE_WTIME(MPI_Wtime)
DEFINE_WTIME(mpi_wtime_)

static int note_caller(struct dl_phdr_info *object, size_t size, void *unused)
{
    static const char *const run_times[] = {"libgfortran", "libstdc++", "libc++", "libflang",
                                            "libifcore",   NULL};
    (void)size, (void)unused;
    /* The executable comes first. */
    if (!caller_count || hotloop_is_named(object, run_times) || hotloop_is_users(object))
        callers[caller_count++] = hotloop_code_of(object);
    return caller_count == MOST_OBJECTS;
}

static struct tape *map_tape(const char *folder, int number, int mode)
{
    char path[PATH_MAX + 160];
    void *data = MAP_FAILED;
    int file;
    snprintf(path, sizeof path, "%s/%d.%d.%.100s", folder, hotloop_rank(), number,
             program_invocation_short_name);
    file = open(path, mode, 0600);
    if (file < 0)
        return NULL;
    if (ftruncate(file, sizeof *tape) == 0)
        data = mmap(NULL, sizeof *tape, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (data == MAP_FAILED)
        return NULL;
    madvise(data, sizeof *tape, MADV_RANDOM); /* reading ahead in a hole only costs time */
    return data;
}

static void leave_tape_to_parent(void) { is_main_thread = 0; }

__attribute__((constructor(101))) static void start_clock(void)
{
    const char *folder = getenv("HOTLOOP_CLOCK"), *replayed = getenv("HOTLOOP_CLOCK_REPLAY");
    const char *percent = getenv("HOTLOOP_CLOCK_PERCENT");
    struct tape *own;
    int number = 0, saved_errno = errno;
    if (dlsym)
        *(void **)&library_clock = dlsym(RTLD_NEXT, "clock_gettime");
    start_ns = hotloop_read_ns(CLOCK_MONOTONIC);
    if (!folder || !percent)
        return;
    /* A script may start one process after another. */
    while (!(own = map_tape(folder, number, O_RDWR | O_CREAT | O_EXCL)) && errno == EEXIST)
        number++;
    if (own) {
        earlier = replayed ? map_tape(replayed, number, O_RDWR) : NULL;
        own->monotonic_origin_ns = earlier ? earlier->monotonic_origin_ns : start_ns;
        own->realtime_origin_ns =
            earlier ? earlier->realtime_origin_ns : hotloop_read_ns(CLOCK_REALTIME);
        speed = atoi(percent) / 100.0;
        is_main_thread = 1;
        pthread_atfork(NULL, NULL, leave_tape_to_parent);
        dl_iterate_phdr(note_caller, NULL);
        tape = own;
    }
    errno = saved_errno;
}
