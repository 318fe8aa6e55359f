/* Memory that outlasts the process: a file named after its MPI rank, mapped shared. */
#include "process.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void *map_rank_file(const char *folder, size_t size) {
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/%d", folder, hotloop_rank());
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return NULL;
    void *mapping = MAP_FAILED;
    if (ftruncate(file, size) == 0)
        mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (mapping == MAP_FAILED) return NULL;
    madvise(mapping, size, MADV_RANDOM); /* reading ahead in a hole only costs time */
    return mapping;
}
