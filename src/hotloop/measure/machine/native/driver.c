/* Times kernels:  bench SECONDS CPU... < JOBS
 *
 * A job is a line "KERNEL THREADS BYTES STRIDE SLICE_MICROSECONDS PERCENTILE", with BYTES for each
 * thread.
 * The jobs take turns until SECONDS are over, so that a noisy spell cannot spoil all the slices
 * of one job. The output is that percentile of the rates per second of each job; then the share of
 * the time that our threads really ran; then the entries and the ways of the TLB. */
#define _GNU_SOURCE
#include "bench.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The first slices of a turn only bring the caches and the clock rate into their steady state. */
enum { SLICES = 16, WARMING_SLICES = 4, MOST_JOBS = 64, MOST_RATES = 4096, STACK_BYTES = 256 << 10 };
enum { HUGE_PAGE = 2 << 20, SHUFFLED_BYTES = 4 << 20, LINE = 64 };

struct job {
    const struct kernel *kernel;
    int threads;
    size_t bytes, stride;
    double slice_s, rates[MOST_RATES];
    int percentile, rate_count;
    struct place *places;
};

struct worker {
    int cpu;
    pthread_t thread;
    struct job *job;
    char *array; /* Serves all its jobs, and is touched first by this thread, for NUMA. */
    size_t array_bytes;
    struct { double start, end, done; } slices[SLICES];
    double ran_s, lasted_s;
};

static struct worker *workers;
static int arrivals;

static void fail(const char *what, int error) {
    fprintf(stderr, "%s: %s\n", what, strerror(error));
    exit(1);
}

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        fail("cannot allocate memory", ENOMEM);
    return memory;
}

static char *map(size_t bytes, int advice) {
    char *start = mmap(NULL, bytes + 2 * HUGE_PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        fail("cannot allocate memory", errno);
    madvise(start, bytes + 2 * HUGE_PAGE, advice);
    return start + -(uintptr_t)start % HUGE_PAGE;
}

/* With the pages that any program gets. Each holds other values, so that no host merges them. */
static char *make_array(size_t bytes) {
    double *array = (double *)map(bytes, MADV_NORMAL);
    for (size_t i = 0; i < bytes / sizeof *array; i += LINE)
        array[i] = 1.0 + i;
    return (char *)array;
}

/* A ring of pointers in an order that no prefetcher can guess.
 *
 * A stride below a page is for caches, and keeps the TLB out of the result: it asks for huge pages
 * and, in case there are none, shuffles only a few megabytes at a time. A stride of a page is for
 * the TLB: each link then lies in another line of its page, to spread over the sets of the caches. */
static void **make_chain(size_t bytes, size_t stride, uint64_t *random) {
    int by_page = stride >= (size_t)sysconf(_SC_PAGESIZE);
    size_t links = bytes / stride, window = by_page ? links : SHUFFLED_BYTES / stride;
    char *data = map(bytes, by_page ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    size_t *order = allocate(window, sizeof *order);
    void *first = NULL, **last = &first;
    for (size_t base = 0; base < links; base += window) {
        size_t count = links - base < window ? links - base : window;
        for (size_t i = 0; i < count; i++) {
            size_t other = next_random(random) % (i + 1);
            order[i] = order[other];
            order[other] = base + i;
        }
        for (size_t i = 0; i < count; i++) {
            size_t within = by_page ? next_random(random) % (stride / LINE) * LINE : 0;
            *last = data + order[i] * stride + within;
            last = *last;
        }
    }
    free(order);
    return *last = first;
}

static void prepare(struct worker *worker, struct place *place) {
    const struct job *job = worker->job;
    place->random = 0x9e3779b97f4a7c15;
    if (job->kernel->data == CHAIN)
        place->link = make_chain(job->bytes, job->stride, &place->random);
    if (job->kernel->data == ARRAY) {
        if (!worker->array)
            worker->array = make_array(worker->array_bytes);
        place->data = worker->array;
        place->bytes = job->bytes;
    }
}

/* Spins, since a thread that slept would start late. */
static void wait_for_all(int threads, int slice) {
    __atomic_add_fetch(&arrivals, 1, __ATOMIC_ACQ_REL);
    while (__atomic_load_n(&arrivals, __ATOMIC_ACQUIRE) < threads * (slice + 1))
        continue;
}

/* Slices are of equal time, not of equal work, so that slow cores do not hold up fast ones. */
static void *work(void *argument) {
    struct worker *worker = argument;
    const struct job *job = worker->job;
    struct place place = job->places[worker - workers];
    if (!place.random)
        prepare(worker, &place);
    double began = seconds(CLOCK_MONOTONIC), had_run = seconds(CLOCK_THREAD_CPUTIME_ID);
    for (int slice = 0; slice < SLICES; slice++) {
        wait_for_all(job->threads, slice);
        double start = seconds(CLOCK_MONOTONIC), end, done = 0;
        do
            done += job->kernel->run(&place);
        while ((end = seconds(CLOCK_MONOTONIC)) < start + job->slice_s);
        worker->slices[slice].start = start;
        worker->slices[slice].end = end;
        worker->slices[slice].done = done;
    }
    worker->ran_s += seconds(CLOCK_THREAD_CPUTIME_ID) - had_run;
    worker->lasted_s += seconds(CLOCK_MONOTONIC) - began;
    job->places[worker - workers] = place;
    return NULL;
}

static void *pin_and_work(void *argument) {
    int cpu = ((struct worker *)argument)->cpu;
    cpu_set_t *only = allocate(1, CPU_ALLOC_SIZE(cpu + 1));
    CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), only);
    /* Where a sandbox forbids this, the scheduler's own choice serves nearly as well. */
    sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), only);
    free(only);
    return work(argument);
}

static void take_turn(struct job *job) {
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, STACK_BYTES);
    arrivals = 0;
    for (int t = 0; t < job->threads; t++) {
        workers[t].job = job;
        int error = pthread_create(&workers[t].thread, &small_stack, pin_and_work, &workers[t]);
        if (error)
            fail("cannot start a thread", error);
    }
    pthread_attr_destroy(&small_stack);
    for (int t = 0; t < job->threads; t++)
        pthread_join(workers[t].thread, NULL);
    for (int slice = WARMING_SLICES; slice < SLICES; slice++) {
        /* From the first start to the last end: threads that ran one after another gain nothing. */
        double start = workers[0].slices[slice].start, end = start, done = 0;
        for (int t = 0; t < job->threads; t++) {
            if (workers[t].slices[slice].start < start)
                start = workers[t].slices[slice].start;
            if (workers[t].slices[slice].end > end)
                end = workers[t].slices[slice].end;
            done += workers[t].slices[slice].done;
        }
        if (job->rate_count < MOST_RATES)
            job->rates[job->rate_count++] = done / (end - start);
    }
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double rate_of(struct job *job) {
    qsort(job->rates, job->rate_count, sizeof *job->rates, ascending);
    return job->rates[(job->rate_count - 1) * job->percentile / 100];
}

static int read_job(struct job *job, int cpus) {
    char name[32];
    double microseconds;
    if (scanf("%31s %d %zu %zu %lf %d", name, &job->threads, &job->bytes, &job->stride,
              &microseconds, &job->percentile) != 6)
        return 0;
    for (job->kernel = kernels; job->kernel->name && strcmp(job->kernel->name, name);)
        job->kernel++;
    if (!job->kernel->name || job->threads < 1 || job->threads > cpus || job->bytes % PIECE)
        fail(name, EINVAL);
    job->slice_s = 1e-6 * microseconds;
    job->places = allocate(job->threads, sizeof *job->places);
    for (int t = 0; t < job->threads; t++)
        if (job->kernel->data == ARRAY && job->bytes > workers[t].array_bytes)
            workers[t].array_bytes = job->bytes;
    return 1;
}

int main(int argc, char **argv) {
    static struct job jobs[MOST_JOBS];
    int cpus = argc - 2, count = 0;
    if (cpus < 1)
        fail("usage: bench SECONDS CPU... < JOBS", EINVAL);
    workers = allocate(cpus, sizeof *workers);
    for (int t = 0; t < cpus; t++)
        workers[t].cpu = atoi(argv[t + 2]);
    while (count < MOST_JOBS && read_job(&jobs[count], cpus))
        count++;

    double deadline = seconds(CLOCK_MONOTONIC) + atof(argv[1]);
    do
        for (int j = 0; j < count; j++)
            take_turn(&jobs[j]);
    while (seconds(CLOCK_MONOTONIC) < deadline);

    double ran_s = 0, lasted_s = 0;
    unsigned entries, ways;
    for (int j = 0; j < count; j++)
        printf("%.6e\n", rate_of(&jobs[j]));
    for (int t = 0; t < cpus; t++)
        ran_s += workers[t].ran_s, lasted_s += workers[t].lasted_s;
    ask_tlb(&entries, &ways);
    printf("%.3f\n%u %u\n", ran_s / lasted_s, entries, ways);
    return 0;
}
