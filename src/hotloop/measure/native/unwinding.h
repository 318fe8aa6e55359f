/* Unwinds from a signal handler without dying of wrong unwinding tables, which hand-written
 * assembly has, glibc's vector math among it. The program's own handlers of faults step aside for
 * as long as any thread unwinds. */
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <unwind.h>

enum { FAULTS = 2 };
static const int fault_numbers[FAULTS] = {SIGSEGV, SIGBUS};
static struct sigaction programs_handlers[FAULTS];
static int unwinders, unwinders_lock;
static __thread __attribute__((tls_model("initial-exec"))) sigjmp_buf *volatile way_out;

static void on_fault(int number);

/* Unless the program has installed a handler of its own meanwhile. */
static void step_back(int fault) {
    struct sigaction found;
    sigaction(fault_numbers[fault], &programs_handlers[fault], &found);
    if (found.sa_handler != on_fault) sigaction(fault_numbers[fault], &found, 0);
}

static void step_in(int fault) {
    /* Unblocked in the handler, so that the jump out of it has no mask to restore. */
    struct sigaction ours = {.sa_handler = on_fault, .sa_flags = SA_NODEFER | SA_ONSTACK}, found;
    sigaction(fault_numbers[fault], &ours, &found);
    if (found.sa_handler != on_fault) programs_handlers[fault] = found;
}

/* Any other fault is the program's own. It comes again, at last with its handler back. */
static void on_fault(int number) {
    if (way_out) siglongjmp(*way_out, 1);
    if (!__atomic_load_n(&unwinders, __ATOMIC_ACQUIRE)) step_back(number != SIGSEGV);
    sched_yield();
}

static void count_unwinders(int change) {
    while (__atomic_exchange_n(&unwinders_lock, 1, __ATOMIC_ACQUIRE)) sched_yield();
    int before = __atomic_fetch_add(&unwinders, change, __ATOMIC_ACQ_REL);
    for (int fault = 0; fault < FAULTS; fault++) {
        if (before == 0) step_in(fault);
        if (before + change == 0) step_back(fault);
    }
    __atomic_store_n(&unwinders_lock, 0, __ATOMIC_RELEASE);
}

/* For the handler that unwinds: one of the program's could jump out of it, with the lock held. */
static void block_all_but_faults(sigset_t *mask) {
    sigfillset(mask);
    for (int fault = 0; fault < FAULTS; fault++) sigdelset(mask, fault_numbers[fault]);
}

/* The frames up to a fault have been visited. */
static void backtrace_safely(_Unwind_Trace_Fn visit, void *argument) {
    sigjmp_buf here;
    count_unwinders(1);
    if (!sigsetjmp(here, 0)) {
        way_out = &here;
        _Unwind_Backtrace(visit, argument);
    }
    way_out = 0;
    count_unwinders(-1);
}

/* For the child of a fork, which has none of the other threads. */
static void forget_other_unwinders(void) {
    unwinders = unwinders_lock = 0;
}
