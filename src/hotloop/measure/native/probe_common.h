/* Shared by the probes' source files. They talk to hotloop through mapped files, which keep
   their contents however the program ends. Each struct in such a file has a twin in Python. */
#ifndef HOTLOOP_PROBE_COMMON_H
#define HOTLOOP_PROBE_COMMON_H

#include "process.h"

#include <stddef.h>

#include "probe.h"

enum hotloop_format {
    HOTLOOP_INTEGER,
    HOTLOOP_ADDRESS,
    HOTLOOP_BINARY16,
    HOTLOOP_BINARY32,
    HOTLOOP_BINARY64,
    HOTLOOP_X87,
    HOTLOOP_BINARY128
};

struct hotloop_output {
    uint64_t format, element_size;
};

/* What HOTLOOP_VISIT does on this thread at the moment. */
extern __thread void (*hotloop_visitor)(int output, char *first, size_t count);

/* The number of sites; 0 where hotloop did not start this process. */
int hotloop_site_count(void);
/* Maps the file SITE.NAME. `size` may be NULL. */
void *hotloop_map(int site, const char *name, size_t *size);
/* Maps RANK.SITE.NAME, which holds zeros at first and takes up disk only where it is written. */
void *hotloop_map_own(int site, const char *name, size_t size);
void *hotloop_allocate(size_t count, size_t size);
uint64_t hotloop_now_ns(void);
void hotloop_lock(uint64_t *lock);
void hotloop_unlock(uint64_t *lock);
uint64_t hotloop_mix(uint64_t digest, uint64_t word);
uint64_t hotloop_hash(uint64_t digest, uint64_t format, const char *data, size_t size);
/* The threads in the caller's OpenMP team. */
int hotloop_team_size(void);

/* probe_crew.c */
void hotloop_join_crew(void);
/* They wait until the caller finishes its task. */
void hotloop_halt_others(void);
/* The last task of the run ends it. */
void hotloop_finish_task(void);

#endif
