/* Where a process stands: its MPI rank, and which of its loaded objects the user built. */
#ifndef HOTLOOP_PROCESS_H
#define HOTLOOP_PROCESS_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static __inline__ int hotloop_first_set(const char *const *names, int otherwise)
{
    for (; *names; names++)
        if (getenv(*names))
            return atoi(getenv(*names));
    return otherwise;
}

/* From the launcher, since it is needed before MPI_Init. Slurm's come last: an mpirun inside a
   job passes on those of the job's script. */
static __inline__ int hotloop_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK",     "PMIX_RANK",
                                        "MV2_COMM_WORLD_RANK",  "SLURM_PROCID", NULL};
    return hotloop_first_set(names, 0);
}

static __inline__ int hotloop_rank_count(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE",
                                        "SLURM_STEP_NUM_TASKS", NULL};
    int count = hotloop_first_set(names, 1);
    return count > 1 ? count : 1;
}

/* clock.c, where it is linked in, takes the name clock_gettime for the program's own clock. */
int hotloop_real_clock(clockid_t, struct timespec *) __attribute__((weak));

static __inline__ uint64_t hotloop_read_ns(clockid_t clock)
{
    struct timespec now;
    (hotloop_real_clock ? hotloop_real_clock : clock_gettime)(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

struct hotloop_code {
    uintptr_t start, end;
};

static __inline__ struct hotloop_code hotloop_code_of(const struct dl_phdr_info *object)
{
    struct hotloop_code code = {UINTPTR_MAX, 0};
    int index;
    for (index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        if (start < code.start)
            code.start = start;
        if (start + segment->p_memsz > code.end)
            code.end = start + segment->p_memsz;
    }
    return code;
}

static __inline__ int hotloop_is_named(const struct dl_phdr_info *object, const char *const *starts)
{
    const char *slash = strrchr(object->dlpi_name, '/');
    const char *name = slash ? slash + 1 : object->dlpi_name;
    for (; *starts; starts++)
        if (strncmp(name, *starts, strlen(*starts)) == 0)
            return 1;
    return 0;
}

/* Whether a shared library was built in hotloop's scratch folder. */
static __inline__ int hotloop_is_users(const struct dl_phdr_info *object)
{
    const char *folder = getenv("HOTLOOP_SCRATCH");
    char path[PATH_MAX];
    return folder && realpath(object->dlpi_name, path)
           && strncmp(path, folder, strlen(folder)) == 0;
}

#endif
