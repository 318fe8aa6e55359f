/* hotloop's sampler, linked into the program that is measured.
 *
 * Each thread gets a signal every so often of its own CPU time. The handler unwinds the stack and
 * adds the time since the last signal to that stack's entry in a file that is mapped shared. So
 * nothing is left to do at exit, forked children add to the same table, and so do further runs.
 * Each MPI rank has a file of its own. sample_table.py reads them.
 * Hardware counters signal too, and their counts go to the stack in the same way.
 */
#include "events.h"
#include "launch.h"
#include "rank_file.h"
#include "unwinding.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

/* Ignored by default, so one that is still pending cannot kill what the program execs. */
#define SAMPLE_SIGNAL SIGURG

enum {
    KEPT_FRAMES = 36,
    IMAGES = 64,
    IMAGE_SHIFT = 48,
    PATH_BYTES = 4096,
    UNWOUND_FRAMES = 128,
    ENTRIES = 1 << 15,
    SLOTS = 2 * ENTRIES,
    PROBES = 16,
    /* The period grows with the run, so that short runs get samples and long ones pay little. */
    SHORTEST_PERIOD_NS = 100000,
    LONGEST_PERIOD_NS = 2000000,
    PERIODS_PER_RUN = 64,
    BACKUP_PERIOD_NS = 10000000,
    WINDOW_NS = 10000000,
    WHOLE_THREAD = 256,
    WATCHED_THREADS = 16,
};

typedef uint64_t u64 __attribute__((aligned(8)));

/* A place is an image's number above IMAGE_SHIFT, and a link-time address in it below. */
struct entry {
    u64 weight_ns;
    u64 hash;
    u64 mpi_function; /* where the function starts through which the user's code entered MPI */
    uint32_t count;
    uint16_t depth;
    uint8_t on_worker, in_allocator;
    u64 frames[KEPT_FRAMES]; /* places in the user's images, innermost first */
    u64 in_library, cpu_ns, system_ns, faults, thread_ns[WATCHED_THREADS], events[EVENTS];
};

struct table {
    u64 setup_ns;
    u64 unplaced_ns;
    u64 used;
    u64 system_ns, faults; /* outside MPI and the allocator, and weighted as samples are */
    u64 first_touches, image_count, opened_events;
    u64 image_lock, window_start_ns, window_busy_ns, busy_threads;
    char images[IMAGES][PATH_BYTES];
    struct entry entries[ENTRIES];
    uint32_t slots[SLOTS]; /* an entry's index plus one */
};

/* The executable, a library of the user's, or one of MPI's. */
struct image {
    struct hotloop_code code;
    uintptr_t load_bias;
    u64 number;
    int is_mpi;
};

static struct table *table;
static struct image images[IMAGES];
static int image_count;
static int frame_limit = UNWOUND_FRAMES, timer_only, watched_every = 1;
static const char *wanted_events;
static pthread_key_t thread_end;

static __thread __attribute__((tls_model("initial-exec"))) struct {
    volatile sig_atomic_t active;
    int on_worker, event, has_timer;
    int watched_as; /* -1 for the threads between those that are watched */
    struct counter counters[EVENTS];
    timer_t timer;
    u64 last_ns, total_ns, least_weight_ns, random, system_ns, faults;
} self;

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_RELAXED)

static u64 nanoseconds(struct timespec time) { return time.tv_sec * 1000000000ull + time.tv_nsec; }

static u64 now(clockid_t clock) { return hotloop_read_ns(clock); }

/* Jittered, or the samples could fall in step with a time loop. */
static u64 next_period(void) {
    u64 period = self.total_ns / PERIODS_PER_RUN;
    if (period < SHORTEST_PERIOD_NS) period = SHORTEST_PERIOD_NS;
    if (period > LONGEST_PERIOD_NS) period = LONGEST_PERIOD_NS;
    self.random = self.random * 6364136223846793005ull + 1442695040888963407ull;
    return period / 2 + (self.random >> 33) % period;
}

struct walk {
    struct entry stack;
    int unwound;
};

static const struct image *image_at(uintptr_t address) {
    for (const struct image *image = images; image < images + image_count; image++)
        if (image->code.start <= address && address < image->code.end) return image;
    return NULL;
}

static u64 place_in(const struct image *image, uintptr_t address) {
    return image->number << IMAGE_SHIFT | (address - image->load_bias);
}

/* `new`, `delete` and Fortran's ALLOCATE end up in these. */
static int is_allocator(uintptr_t function) {
    return function == (uintptr_t)malloc || function == (uintptr_t)free ||
           function == (uintptr_t)calloc || function == (uintptr_t)realloc ||
           function == (uintptr_t)posix_memalign || function == (uintptr_t)mmap ||
           function == (uintptr_t)munmap || function == (uintptr_t)brk;
}

static void add_to_hash(struct entry *stack, u64 word) {
    stack->hash = (stack->hash + word) * 0x9e3779b97f4a7c15ull;
    stack->hash ^= stack->hash >> 32;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument) {
    struct walk *walk = argument;
    struct entry *stack = &walk->stack;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (!interrupted && walk->unwound == 0) return _URC_NO_REASON; /* still in our handler */
    if (!interrupted) address--; /* a return address may belong to the next line */
    const struct image *image = image_at(address);
    if (walk->unwound == 0) stack->in_library = !image || image->is_mpi;
    if (stack->depth == 0) {
        uintptr_t function = _Unwind_GetRegionStart(context);
        /* For code without unwinding tables, that is still the start of the frame before. */
        if (image_at(function) != image) function = address;
        stack->in_allocator |= is_allocator(function);
        if (image && image->is_mpi) stack->mpi_function = place_in(image, function);
    }
    if (image && !image->is_mpi) {
        u64 frame = place_in(image, address);
        int seen = 0;
        /* Recursion repeats addresses; the repeats say nothing new and would fill the table. */
        while (seen < stack->depth && stack->frames[seen] != frame) seen++;
        if (seen == stack->depth) {
            stack->frames[stack->depth++] = frame;
            add_to_hash(stack, frame);
        }
    }
    int full = ++walk->unwound == frame_limit || stack->depth == KEPT_FRAMES;
    return full ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* Takes no lock. Two threads may both add the same new stack; the reader sums such entries. */
static struct entry *find_entry(const struct entry *stack) {
    uint32_t *slot = NULL;
    for (int probe = 0; probe < PROBES; probe++) {
        slot = &table->slots[(stack->hash + probe) % SLOTS];
        uint32_t index = LOAD(*slot);
        if (index == 0) break;
        if (table->entries[index - 1].hash == stack->hash) return &table->entries[index - 1];
    }
    u64 index = ADD(table->used, 1);
    if (index >= ENTRIES) return NULL;
    table->entries[index] = *stack;
    STORE(*slot, index + 1);
    return &table->entries[index];
}

/* A second of a loop on eight threads lengthens the run no more than a second of a serial one.
 * So CPU time is divided by the number of threads that were busy in the last window. */
static u64 share_of_run(u64 cpu_ns) {
    u64 start = LOAD(table->window_start_ns), time = now(CLOCK_MONOTONIC);
    ADD(table->window_busy_ns, cpu_ns);
    if (time >= start + WINDOW_NS &&
        __sync_bool_compare_and_swap(&table->window_start_ns, start, time)) {
        u64 busy_ns = __atomic_exchange_n(&table->window_busy_ns, 0, __ATOMIC_RELAXED);
        STORE(table->busy_threads, busy_ns * WHOLE_THREAD / (time - start));
    }
    u64 busy = LOAD(table->busy_threads);
    return busy > WHOLE_THREAD ? cpu_ns * WHOLE_THREAD / busy : cpu_ns;
}

/* Page faults happen where no sample can fall, so the kernel is asked for its count. */
static void take_kernel_work(u64 *system_ns, u64 *faults) {
    struct rusage usage;
    if (syscall(SYS_getrusage, RUSAGE_THREAD, &usage) != 0) return;
    u64 total_ns = usage.ru_stime.tv_sec * 1000000000ull + usage.ru_stime.tv_usec * 1000ull;
    *system_ns = total_ns - self.system_ns;
    *faults = usage.ru_minflt - self.faults;
    self.system_ns = total_ns;
    self.faults = usage.ru_minflt;
}

/* The pages by which the process is larger than ever before. Those had to be touched once, so
 * only the faults beyond them come from memory that was given back and taken again. */
static u64 take_growth(void) {
    static u64 most_pages;
    char text[128];
    int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    text[length > 0 ? length : 0] = 0;
    u64 pages = 0, before = LOAD(most_pages);
    const char *resident = strchr(text, ' ');
    while (resident && *++resident >= '0') pages = 10 * pages + (*resident - '0');
    int has_grown = pages > before && __sync_bool_compare_and_swap(&most_pages, before, pages);
    return has_grown ? pages - before : 0;
}

/* Returns 0 for a thread that is spinning in the OpenMP run-time. */
static int unwind(struct walk *walk) {
    struct entry *stack = &walk->stack;
    stack->hash = stack->on_worker = self.on_worker;
    backtrace_safely(visit_frame, walk);
    add_to_hash(stack, 4 * stack->mpi_function + 2 * stack->in_library + stack->in_allocator);
    return !self.on_worker || stack->depth > 0;
}

/* Returns 0 if `file` is no counter. */
static int record_event(int file) {
    int index = 0;
    while (index < EVENTS && self.counters[index].file != file) index++;
    if (index == EVENTS) return 0;
    struct walk walk = {.unwound = 0};
    u64 count = take_count(&self.counters[index]);
    struct entry *entry = unwind(&walk) ? find_entry(&walk.stack) : NULL;
    if (entry) ADD(entry->events[index], count);
    return 1;
}

static void record(u64 cpu_ns) {
    struct walk walk = {.unwound = 0};
    u64 system_ns = 0, faults = 0;
    take_kernel_work(&system_ns, &faults);
    if (!unwind(&walk)) return;
    u64 weight_ns = share_of_run(cpu_ns);
    double part = (double)weight_ns / (cpu_ns + 1);
    u64 growth = faults ? take_growth() : 0;
    if (!walk.stack.mpi_function) ADD(table->first_touches, (u64)(part * growth + 0.5));
    if (!walk.stack.mpi_function && !walk.stack.in_allocator) {
        ADD(table->system_ns, (u64)(part * system_ns));
        ADD(table->faults, (u64)(part * faults + 0.5));
    }
    struct entry *entry = find_entry(&walk.stack);
    if (entry) {
        ADD(entry->weight_ns, weight_ns);
        ADD(entry->count, 1);
        ADD(entry->cpu_ns, cpu_ns);
        ADD(entry->system_ns, system_ns);
        ADD(entry->faults, faults);
        if (self.watched_as >= 0) ADD(entry->thread_ns[self.watched_as], cpu_ns);
    } else {
        ADD(table->unplaced_ns, weight_ns);
    }
}

static void take_sample(void) {
    u64 cpu_ns = now(CLOCK_THREAD_CPUTIME_ID) - self.last_ns;
    if (cpu_ns < self.least_weight_ns) cpu_ns = self.least_weight_ns;
    self.least_weight_ns = 0;
    self.total_ns += cpu_ns;
    record(cpu_ns);
    u64 period = next_period();
    if (self.event >= 0 && ioctl(self.event, PERF_EVENT_IOC_PERIOD, &period) != 0)
        self.event = -1; /* the program has closed it, and the number may now be its own */
    self.last_ns = now(CLOCK_THREAD_CPUTIME_ID);
}

static void on_signal(int number, siginfo_t *cause, void *context) {
    (void)number, (void)context;
    if (!self.active) return;
    int saved_errno = errno;
    if (!(cause->si_code == POLL_IN && record_event(cause->si_fd))) take_sample();
    errno = saved_errno;
}

/* The coarse clock, which fires on scheduler ticks and is allowed everywhere. It also runs beside
 * perf's fine one: it fires on the way out of a long system call, which puts that time in its place. */
static int open_timer(pid_t thread, long period_ns) {
    struct sigevent notice = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
    notice.sigev_notify_thread_id = thread;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &notice, &self.timer) != 0) return 0;
    struct itimerspec schedule = {.it_interval = {0, period_ns}, .it_value = {0, period_ns}};
    timer_settime(self.timer, 0, &schedule, NULL);
    return 1;
}

static void start_clocks(void) {
    int saved_errno = errno;
    pid_t thread = syscall(SYS_gettid);
    self.random = now(CLOCK_MONOTONIC);
    self.event = timer_only ? -1
                            : open_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, next_period(),
                                         SAMPLE_SIGNAL);
    /* On all threads of a large machine, they would use up the program's file descriptors. */
    const char *wanted = self.watched_as >= 0 ? wanted_events : NULL;
    __atomic_fetch_or(&table->opened_events, open_counters(self.counters, wanted, SAMPLE_SIGNAL),
                      __ATOMIC_RELAXED);
    self.has_timer = open_timer(thread, self.event < 0 ? SHORTEST_PERIOD_NS : BACKUP_PERIOD_NS);
    /* The first tick stands for a whole tick, or the start of a short run would count too little. */
    struct timespec tick;
    if (self.event < 0 && clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0)
        self.least_weight_ns = nanoseconds(tick);
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SAMPLE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
    pthread_setspecific(thread_end, &self);
    u64 before_ns, faults_before;
    take_kernel_work(&before_ns, &faults_before);
    self.last_ns = now(CLOCK_THREAD_CPUTIME_ID);
    self.active = 1;
    errno = saved_errno;
}

static void stop_clocks(void *unused) {
    (void)unused;
    self.active = 0;
    if (self.event >= 0) close(self.event);
    close_counters(self.counters);
    if (self.has_timer) timer_delete(self.timer);
}

/* The child has no timer, and the event that it inherits still counts its parent. */
static void restart_in_child(void) {
    if (self.active && self.event >= 0) close(self.event);
    if (self.active) close_counters(self.counters);
    self.active = 0;
    forget_other_unwinders();
    start_clocks();
}

static int follows_threads(void) { return table != NULL; }

static void start_thread(int number) {
    int is_watched = number % watched_every == 0 && number / watched_every < WATCHED_THREADS;
    self.watched_as = is_watched ? number / watched_every : -1;
    self.on_worker = 1;
    start_clocks();
}

/* Every process and every run gives one file the same number. */
static u64 number_of(const char *path) {
    while (__atomic_exchange_n(&table->image_lock, 1, __ATOMIC_ACQUIRE)) sched_yield();
    u64 number = 0;
    while (number < table->image_count && strcmp(table->images[number], path) != 0) number++;
    if (number == table->image_count && number < IMAGES)
        snprintf(table->images[table->image_count++], PATH_BYTES, "%s", path);
    STORE(table->image_lock, 0);
    return number;
}

static int note_image(struct dl_phdr_info *object, size_t size, void *visited) {
    static const char *const mpi[] = {"libmpi.",     "libmpi_",     "libmpifort", "libmpich",
                                      "libmpicxx",   "libmpi++",    "libopen-pal", NULL};
    (void)size;
    int is_executable = (*(int *)visited)++ == 0;
    int is_users = is_executable || hotloop_is_users(object);
    char path[PATH_MAX];
    if (!is_users && !hotloop_is_named(object, mpi)) return 0;
    if (!realpath(is_executable ? "/proc/self/exe" : object->dlpi_name, path)) path[0] = 0;
    u64 number = number_of(path);
    if (number < IMAGES)
        images[image_count++] =
            (struct image){hotloop_code_of(object), object->dlpi_addr, number, !is_users};
    return image_count == IMAGES;
}

__attribute__((constructor)) static void start_sampler(void) {
    u64 start = now(CLOCK_MONOTONIC);
    const char *path = getenv("HOTLOOP_SAMPLES"), *clock = getenv("HOTLOOP_SAMPLER_CLOCK");
    if (!path || !(table = map_rank_file(path, sizeof *table))) return;
    timer_only = clock && strcmp(clock, "timer") == 0;
    if (getenv("HOTLOOP_SAMPLER_LEAF_ONLY")) frame_limit = 1;
    wanted_events = getenv("HOTLOOP_EVENTS");
    const char *threads = getenv("OMP_NUM_THREADS");
    if (threads && atoi(threads) > 0) watched_every = (atoi(threads) - 1) / WATCHED_THREADS + 1;
    int visited = 0;
    dl_iterate_phdr(note_image, &visited);
    take_growth();
    /* The unwinder allocates on first use, which a signal handler must not. */
    struct walk rehearsal = {.unwound = 0};
    _Unwind_Backtrace(visit_frame, &rehearsal);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_RESTART | SA_SIGINFO};
    block_all_but_faults(&action.sa_mask);
    sigaction(SAMPLE_SIGNAL, &action, NULL);
    pthread_key_create(&thread_end, stop_clocks);
    pthread_atfork(NULL, NULL, restart_in_child);
    table->busy_threads = table->window_busy_ns = 0;
    table->window_start_ns = start;
    start_clocks();
    /* The first perf event on an idle machine takes many milliseconds to open. */
    table->setup_ns = now(CLOCK_MONOTONIC) - start;
}
