/* What instrumented code calls. This text is pasted into the user's source, so it includes
   nothing and names no parameters: their macros and feature-test macros stay as they were. */
#ifndef HOTLOOP_PROBE_H
#define HOTLOOP_PROBE_H

#ifdef __cplusplus
extern "C" {
/* Another instance of a template may have smaller elements than the one that was read. */
#define HOTLOOP_VISIT(output, first, count) \
    hotloop_visit((output), (first), \
                  (long)(count) * (long)sizeof *(first) / (long)hotloop_sizes[output])
#else
#define HOTLOOP_VISIT(output, first, count) hotloop_visit((output), (first), (long)(count))
#endif
#define HOTLOOP_LIKELY(condition) __builtin_expect((condition), 1)

void hotloop_visit(int, const volatile void *, long);

/* probe_record.c */
typedef struct {
    unsigned long hotloop_call, hotloop_weight, hotloop_start_ns;
} hotloop_ticket;
int hotloop_wants_touch(int);
hotloop_ticket hotloop_enter(int);
int hotloop_leave(int, hotloop_ticket);
void hotloop_size(int, long);
void hotloop_observed(void);

/* probe_trial.c */
int hotloop_picked(int);
int hotloop_repeat(void);
int hotloop_start(int);
void hotloop_stop(void);
int hotloop_wants_digest(void);

/* probe_timer.c */
int hotloop_timer_start(void);
void hotloop_timer_stop(int *);

#ifdef __cplusplus
}
#endif

#endif
