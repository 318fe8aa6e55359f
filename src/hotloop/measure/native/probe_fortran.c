/* The functions of probe.h as subroutines, for splicing/fortran.py. */
#include "probe_common.h"

#include <stdlib.h>

/* A program is linked with only one of the files that define these. */
#pragma weak hotloop_wants_touch
#pragma weak hotloop_enter
#pragma weak hotloop_leave
#pragma weak hotloop_size
#pragma weak hotloop_observed
#pragma weak hotloop_picked
#pragma weak hotloop_repeat
#pragma weak hotloop_start
#pragma weak hotloop_stop
#pragma weak hotloop_wants_digest
#pragma weak hotloop_timer_start
#pragma weak hotloop_timer_stop

/* Tickets are kept here, since a variable for one would put the user's loop inside a BLOCK. */
enum { DEEPEST = 256 };
static __thread hotloop_ticket tickets[DEEPEST];
static __thread int open_sites, open_timers;

/* The elements from `first` to `last` are evenly spaced, but may be far apart or run backwards. */
void hotloop_fortran_visit(int64_t output, char *first, char *last, int64_t count, int64_t size)
{
    int64_t stride = count > 1 ? (last - first) / (count - 1) : size, index;
    if (stride == size)
        hotloop_visit((int)output, first, (long)count);
    else
        for (index = 0; index < count; index++)
            hotloop_visit((int)output, first + index * stride, 1);
}

void hotloop_fortran_wants_touch(int64_t site, int64_t *answer)
{
    *answer = hotloop_wants_touch((int)site);
}

void hotloop_fortran_enter(int64_t site)
{
    if (open_sites == DEEPEST)
        abort();
    tickets[open_sites++] = hotloop_enter((int)site);
}

void hotloop_fortran_leave(int64_t site, int64_t *answer)
{
    *answer = hotloop_leave((int)site, tickets[--open_sites]);
}

void hotloop_fortran_size(int64_t number, int64_t value) { hotloop_size((int)number, (long)value); }

void hotloop_fortran_observed(void) { hotloop_observed(); }

void hotloop_fortran_picked(int64_t site, int64_t *answer) { *answer = hotloop_picked((int)site); }

void hotloop_fortran_repeat(int64_t *answer) { *answer = hotloop_repeat(); }

void hotloop_fortran_start(int64_t arm, int64_t *answer) { *answer = hotloop_start((int)arm); }

void hotloop_fortran_stop(void) { hotloop_stop(); }

void hotloop_fortran_wants_digest(int64_t *answer) { *answer = hotloop_wants_digest(); }

void hotloop_fortran_timer_start(void)
{
    open_timers++;
    hotloop_timer_start();
}

/* A call of an ENTRY reaches a RETURN without having passed the start. */
void hotloop_fortran_timer_stop(void)
{
    if (open_timers) {
        open_timers--;
        hotloop_timer_stop(NULL);
    }
}
