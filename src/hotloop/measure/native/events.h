/* Events of perf_event_open that signal their thread when they overflow. */
#include "process.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EVENTS = 12, FIRST_EVENT_PERIOD = 10007, LEAST_EVENT_GAP_NS = 10000000 };

/* As read(2) gives it, with PERF_FORMAT_TOTAL_TIME_ENABLED and _RUNNING. */
struct reading {
    uint64_t value, enabled_ns, running_ns;
};

struct counter {
    int file;
    uint64_t period;
    struct reading last;
};

/* It fires only in user mode, so it never interrupts a system call. */
static int open_event(uint32_t type, uint64_t config, uint64_t period, int signal) {
    struct perf_event_attr attributes = {
        .type = type,
        .size = sizeof attributes,
        .config = config,
        .sample_period = period,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int event = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0) return -1;
    struct f_owner_ex owner = {F_OWNER_TID, syscall(SYS_gettid)};
    if (fcntl(event, F_SETOWN_EX, &owner) == 0 && fcntl(event, F_SETSIG, signal) == 0 &&
        fcntl(event, F_SETFL, O_ASYNC) == 0)
        return event;
    close(event);
    return -1;
}

/* `wanted` is "type:config,type:config,...". Returns a bit for each that the kernel offers. */
static uint64_t open_counters(struct counter *counters, const char *wanted, int signal) {
    uint64_t opened = 0;
    for (int index = 0; index < EVENTS; index++) {
        counters[index] = (struct counter){.file = -1, .period = FIRST_EVENT_PERIOD};
        if (!wanted || !*wanted) continue;
        char *end;
        uint32_t type = strtoul(wanted, &end, 10);
        uint64_t config = strtoull(end + (*end == ':'), &end, 10);
        wanted = end + (*end == ',');
        counters[index].file = open_event(type, config, FIRST_EVENT_PERIOD, signal);
        opened |= (uint64_t)(counters[index].file >= 0) << index;
    }
    return opened;
}

static void close_counters(struct counter *counters) {
    for (int index = 0; index < EVENTS; index++)
        if (counters[index].file >= 0) close(counters[index].file);
}

/* With more events than registers, each counts for a part of the time and stands for all of it. */
static uint64_t scaled_count(struct reading before, struct reading after) {
    double enabled = after.enabled_ns - before.enabled_ns;
    double running = after.running_ns - before.running_ns;
    return (after.value - before.value) * (running > 0 ? enabled / running : 1);
}

/* The events since the last overflow. The period grows until overflows cost next to nothing. */
static uint64_t take_count(struct counter *counter) {
    struct reading before = counter->last;
    if (read(counter->file, &counter->last, sizeof before) != sizeof before) return 0;
    if (counter->last.enabled_ns - before.enabled_ns < LEAST_EVENT_GAP_NS) {
        counter->period = 2 * counter->period + 1;
        ioctl(counter->file, PERF_EVENT_IOC_PERIOD, &counter->period);
    }
    return scaled_count(before, counter->last);
}
