/* Preloaded into every process of a build. Before the process starts, it tells hotloop its
 * command line and waits for one of three answers: go on, start again like this, or be watched.
 * A watched process is not seen to end until hotloop has looked at the files that it wrote. */
#define _GNU_SOURCE
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static int is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) && (path[length] == '/' || !path[length]);
}

/* A shell may put a path together itself, as in `echo > $HOME/app/x`. It must reach the copy. */
static const char *in_copy(const char *path, char buffer[PATH_MAX])
{
    const char *root = getenv("HOTLOOP_BUILD_ROOT"), *top = getenv("HOTLOOP_BUILD_TOP");
    const char *base = getenv("HOTLOOP_BUILD_BASE");
    if (!root || !top || !base || !is_within(path, root) || is_within(path, top))
        return path;
    return snprintf(buffer, PATH_MAX, "%s%s", base, path) < PATH_MAX ? buffer : "";
}

int chdir(const char *path)
{
    char buffer[PATH_MAX];
    return (int)syscall(SYS_chdir, in_copy(path, buffer));
}

static int open_copy(const char *path, int flags, va_list rest)
{
    char buffer[PATH_MAX];
    int has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    return openat(AT_FDCWD, in_copy(path, buffer), flags, has_mode ? va_arg(rest, int) : 0);
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int result = open_copy(path, flags, rest);
    va_end(rest);
    return result;
}

#ifdef __GLIBC__
int open64(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int result = open_copy(path, flags | O_LARGEFILE, rest);
    va_end(rest);
    return result;
}
#endif

static void put(FILE *line, const char *word)
{
    fwrite(word, 1, strlen(word) + 1, line);
}

static void put_list(FILE *line, char **words)
{
    int count = 0;
    while (words[count])
        count++;
    fprintf(line, "%d%c", count, 0);
    while (*words)
        put(line, *words++);
}

static char *get(FILE *line)
{
    char *word = NULL;
    size_t size = 0;
    return getdelim(&word, &size, 0, line) > 0 ? word : "";
}

static void start_again(FILE *line)
{
    char *folder = get(line), *program = get(line);
    int count = atoi(get(line));
    char **words = calloc((size_t)count + 1, sizeof *words);
    for (int i = 0; words && i < count; i++)
        words[i] = get(line);
    if (words && !chdir(folder))
        execvp(program, words);
    perror(program);
    _exit(127);
}

/* Returns in the child, which goes on as the real process. What that starts is its own affair. */
static void watch(int server, FILE *line)
{
    unsetenv("HOTLOOP_BUILD_SOCKET");
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0)
        return;
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    unsigned char code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (child < 0)
        code = 127;
    if (send(server, &code, 1, MSG_NOSIGNAL) == 1)
        get(line);
    _exit(code);
}

__attribute__((constructor)) static void announce(int count, char **words)
{
    const char *name = getenv("HOTLOOP_BUILD_SOCKET");
    char folder[PATH_MAX], real[PATH_MAX] = "";
    if (!name || count < 1 || !getcwd(folder, sizeof folder))
        return;
    if (readlink("/proc/self/exe", real, sizeof real - 1) < 0)
        return;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    FILE *line = NULL;
    if (connect(server, (struct sockaddr *)&address, sizeof address) ||
        !(line = fdopen(server, "r+"))) {
        close(server);
        return;
    }
    const char *called = (const char *)getauxval(AT_EXECFN);
    put(line, folder);
    put(line, called ? called : real);
    put(line, real);
    put_list(line, words);
    put_list(line, environ);
    fflush(line);
    const char *answer = get(line);
    if (!strcmp(answer, "again"))
        start_again(line);
    if (!strcmp(answer, "watch"))
        watch(server, line);
    fclose(line);
}
