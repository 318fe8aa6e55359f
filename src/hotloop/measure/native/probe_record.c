/* Counts and times the calls of each site, and hashes and stores what they wrote. */
#include "probe_common.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BUCKETS = 128,
    ALWAYS_TIMED_CALLS = 4096,
    BRIEF_NS = 2000,
    BRIEF_STRIDE = 61, /* a prime, so as not to keep step with the program's own loops */
    LONG_NS = 100000000,
    TRAIL_STRIDE = 4096
};

/* The calls whose times lie in the same half octave. */
struct bucket {
    uint64_t total_ns, first_call, first_ns;
};

struct state {
    /* Set by hotloop. */
    uint64_t timed, hashed;
    uint64_t dense_calls, dense_bytes; /* all calls are stored until one of these is reached, */
    uint64_t sparse_bytes;             /* and then calls 2^k until this one is */
    uint64_t dense_trail;
    uint64_t needed_calls; /* the program ends once each site has stored this call; 0: never */
    /* Set here. */
    uint64_t calls, observed, stored_calls, stored_bytes, values, digest;
    uint64_t thread, several_threads, lock;
    struct bucket buckets[BUCKETS];
};

struct site {
    struct state *state;
    struct hotloop_output *outputs;
    size_t output_count, capacity;
    char **values;
    uint64_t *index; /* for each stored call: its number, and where each output's values end */
    uint64_t *trail; /* the digest so far: after each early call, then at intervals */
    size_t trail_length;
    uint64_t last_ns, timed_ns;
    int brief;
};

static struct site *sites;
static int site_count, unfinished_sites;
static uint64_t clock_cost_ns = UINT64_MAX;

static __thread struct site *observing;
static __thread uint64_t observing_call, thread_id;
static __thread int storing;
/* Time spent on an inner site's data must not count for the site around it. */
static __thread uint64_t paused_ns, paused_at;

static void forget_thread(void) { thread_id = 0; }

static void measure_clock(void)
{
    int tries;
    for (tries = 0; tries < 100; tries++) {
        uint64_t start_ns = hotloop_now_ns(), ns = hotloop_now_ns() - start_ns;
        clock_cost_ns = ns < clock_cost_ns ? ns : clock_cost_ns;
    }
}

__attribute__((constructor(101))) static void open_sites(void)
{
    int number;
    site_count = unfinished_sites = hotloop_site_count();
    sites = hotloop_allocate((size_t)site_count, sizeof *sites);
    for (number = 0; number < site_count; number++) {
        struct site *site = &sites[number];
        size_t size, output;
        site->state = hotloop_map(number, "state", NULL);
        site->index = hotloop_map(number, "index", NULL);
        site->trail = hotloop_map(number, "trail", &size);
        site->trail_length = size / sizeof *site->trail;
        site->outputs = hotloop_map(number, "outputs", &size);
        site->output_count = size / sizeof *site->outputs;
        site->values = hotloop_allocate(site->output_count, sizeof *site->values);
        for (output = 0; output < site->output_count; output++) {
            char name[32];
            snprintf(name, sizeof name, "values%d", (int)output);
            site->values[output] = hotloop_map(number, name, &site->capacity);
        }
        site->last_ns = LONG_NS;
    }
    measure_clock();
    pthread_atfork(NULL, NULL, forget_thread);
}

static void add(uint64_t *counter, uint64_t amount)
{
    __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

static void resume(void)
{
    paused_ns += hotloop_now_ns() - paused_at;
    paused_at = 0;
}

static void touch(int output, char *first, size_t count)
{
    char *byte, *end = first + count * observing->outputs[output].element_size;
    for (byte = first; byte < end; byte = (char *)(((uintptr_t)byte | 4095) + 1)) {
        char seen = 0;
        /* Writes what is there already, even while another thread uses it. */
        if (!__atomic_compare_exchange_n(byte, &seen, 0, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            __atomic_compare_exchange_n(byte, &seen, seen, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    }
}

/* Trials are timed on pages that are mapped already. A long call's time here stands in for a
   trial of the original, so it must not pay for first touches either. */
int hotloop_wants_touch(int number)
{
    if (number >= site_count || !sites[number].state->timed || sites[number].last_ns < LONG_NS)
        return 0;
    observing = &sites[number];
    hotloop_visitor = touch;
    paused_at = hotloop_now_ns();
    return 1;
}

hotloop_ticket hotloop_enter(int number)
{
    hotloop_ticket ticket = {0, 0, 0};
    struct state *state;
    if (number >= site_count)
        return ticket;
    if (paused_at)
        resume();
    state = sites[number].state;
    ticket.hotloop_call = __atomic_add_fetch(&state->calls, 1, __ATOMIC_RELAXED);
    if (!state->timed)
        return ticket;
    if (!sites[number].brief)
        ticket.hotloop_weight = 1;
    else if (ticket.hotloop_call % BRIEF_STRIDE == 0)
        ticket.hotloop_weight = BRIEF_STRIDE;
    if (ticket.hotloop_weight)
        ticket.hotloop_start_ns = hotloop_now_ns() - paused_ns;
    return ticket;
}

static void note_time(struct site *site, hotloop_ticket ticket)
{
    uint64_t gross_ns = hotloop_now_ns() - paused_ns - ticket.hotloop_start_ns, none = 0;
    uint64_t ns = gross_ns > clock_cost_ns + 2 ? gross_ns - clock_cost_ns : 2;
    int octave = 63 - __builtin_clzll(ns);
    struct bucket *bucket = &site->state->buckets[2 * octave + (int)(ns >> (octave - 1) & 1)];
    add(&bucket->total_ns, ns * ticket.hotloop_weight);
    if (!bucket->first_call
        && __atomic_compare_exchange_n(&bucket->first_call, &none, ticket.hotloop_call, 0,
                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        bucket->first_ns = ns;
    add(&site->timed_ns, ns * ticket.hotloop_weight);
    site->last_ns = ns;
    site->brief = ticket.hotloop_call >= ALWAYS_TIMED_CALLS
                  && site->timed_ns < BRIEF_NS * (uint64_t)ticket.hotloop_call;
}

static int is_stored(const struct state *state, uint64_t call)
{
    if (call <= state->dense_calls && state->stored_bytes < state->dense_bytes)
        return 1;
    return (call & (call - 1)) == 0 && state->stored_bytes < state->sparse_bytes;
}

static void observe(int number, char *first, size_t count)
{
    struct state *state = observing->state;
    struct hotloop_output *output = &observing->outputs[number];
    size_t size = count * output->element_size;
    if (output->format == HOTLOOP_ADDRESS)
        return;
    if (state->hashed) {
        output->current = hotloop_hash(output->current, output->format, first, size);
        state->values += count;
    }
    if (storing) {
        size_t room = observing->capacity - output->stored;
        size = size < room ? size : room - room % output->element_size;
        memcpy(observing->values[number] + output->stored, first, size);
        output->stored += size;
        state->stored_bytes += size;
    }
}

int hotloop_leave(int number, hotloop_ticket ticket)
{
    struct state *state;
    if (number >= site_count)
        return 0;
    state = sites[number].state;
    if (ticket.hotloop_weight)
        note_time(&sites[number], ticket);
    if (!state->hashed && !is_stored(state, ticket.hotloop_call))
        return 0;
    if (state->timed)
        paused_at = hotloop_now_ns();
    hotloop_lock(&state->lock);
    if (!thread_id)
        thread_id = (uint64_t)syscall(SYS_gettid);
    state->several_threads |= state->thread && state->thread != thread_id;
    state->thread = thread_id;
    observing = &sites[number];
    observing_call = ticket.hotloop_call;
    storing = is_stored(state, ticket.hotloop_call);
    hotloop_visitor = observe;
    return 1;
}

static void close_digests(struct site *site)
{
    struct state *state = site->state;
    uint64_t place = state->observed++;
    size_t number;
    for (number = 0; number < site->output_count; number++) {
        struct hotloop_output *output = &site->outputs[number];
        output->in_order = hotloop_mix(output->in_order, output->current);
        output->any_order += hotloop_mix(0, output->current);
        state->digest = hotloop_mix(state->digest, output->current);
        output->current = 0;
    }
    if (place >= state->dense_trail) {
        if ((state->observed - state->dense_trail) % TRAIL_STRIDE)
            return;
        place = state->dense_trail + (place - state->dense_trail) / TRAIL_STRIDE;
    }
    if (place < site->trail_length)
        site->trail[place] = state->digest;
}

void hotloop_observed(void)
{
    struct state *state = observing->state;
    if (state->hashed)
        close_digests(observing);
    if (storing) {
        uint64_t *row = observing->index + state->stored_calls * (observing->output_count + 1);
        size_t number;
        row[0] = observing_call;
        for (number = 0; number < observing->output_count; number++)
            row[number + 1] = observing->outputs[number].stored;
        state->stored_calls++;
    }
    if (observing_call == state->needed_calls
        && __atomic_sub_fetch(&unfinished_sites, 1, __ATOMIC_RELAXED) == 0)
        _exit(0);
    hotloop_unlock(&state->lock);
    if (paused_at)
        resume();
}
