/* Has each new thread call start_thread() first. The including file defines that, and
 * follows_threads(). With HOTLOOP_STATIC, the link needs --wrap=pthread_create. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static int follows_threads(void);
static void start_thread(int number);

typedef void *routine_t(void *);
typedef int create_t(pthread_t *, const pthread_attr_t *, routine_t *, void *);

struct launch {
    routine_t *routine;
    void *argument;
    int number;
};

static void *run_thread(void *argument) {
    routine_t *routine = ((struct launch *)argument)->routine;
    void *its_argument = ((struct launch *)argument)->argument;
    int number = ((struct launch *)argument)->number;
    free(argument);
    start_thread(number);
    return routine(its_argument); /* a tail call, so that an idle thread shows no frame of ours */
}

#ifdef HOTLOOP_STATIC
create_t __real_pthread_create;
#define REAL_CREATE __real_pthread_create
#define OUR_CREATE __wrap_pthread_create
#else
#define REAL_CREATE ((create_t *)dlsym(RTLD_NEXT, "pthread_create"))
#define OUR_CREATE pthread_create
#endif

int OUR_CREATE(pthread_t *thread, const pthread_attr_t *attributes, routine_t *routine,
               void *argument) {
    static int made;
    struct launch *launch = follows_threads() ? malloc(sizeof *launch) : NULL;
    if (!launch) return REAL_CREATE(thread, attributes, routine, argument);
    *launch = (struct launch){routine, argument, __atomic_add_fetch(&made, 1, __ATOMIC_RELAXED)};
    int error = REAL_CREATE(thread, attributes, run_thread, launch);
    if (error) free(launch);
    return error;
}
