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

static void on_fault(int number) {
    (void)number;
    if (way_out) siglongjmp(*way_out, 1);
    /* Another thread's own fault. It comes again, at last with the program's handler back. */
    sched_yield();
}

static void count_unwinders(int change) {
    /* Unblocked in the handler, so that the jump out of it has no mask to restore. */
    struct sigaction ours = {.sa_handler = on_fault, .sa_flags = SA_NODEFER | SA_ONSTACK};
    while (__atomic_exchange_n(&unwinders_lock, 1, __ATOMIC_ACQUIRE)) sched_yield();
    for (int fault = 0; fault < FAULTS; fault++) {
        if (unwinders == 0) sigaction(fault_numbers[fault], &ours, &programs_handlers[fault]);
        if (unwinders + change == 0) sigaction(fault_numbers[fault], &programs_handlers[fault], 0);
    }
    unwinders += change;
    __atomic_store_n(&unwinders_lock, 0, __ATOMIC_RELEASE);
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
    unwinders_lock = 0;
    if (unwinders) count_unwinders(-unwinders);
}
