/* trace.h - drives a scheduler by hand, and spells out its answers for tests to compare.
 *
 * Each event returns the step's actions, separated by "; ", in these forms:
 *
 *     start 1 s0 r0 gpus 0,1     task 1 loads suite 0 on rank 0
 *     assign 1 0-9               likewise recall, finish and cancel, which have no tests
 *     final s0 3                 or "again", if the attempt is recorded and not final
 *     abandon s0 4-9: REASON
 *     drain r1 gpus 0
 *     review s0                  or "last review", if the suite must not be reopened
 *
 * Unless `shows_reviews` is set, a review is not spelled out, and the suite passes at once.
 */
#pragma once

#include "tests/sim/scenario.h"

typedef struct {
    Scenario *scenario; /* Fill it before trace_begin. */
    SchedSuite *specs;
    Sched *sched;
    int64_t now_ms;
    bool shows_reviews;
    GArray *actions; /* Of the latest step. */
    GArray *starts;  /* Of all steps. Task N's is entry N - 1. */
    GString *text;
} Trace;

/* With `ranks` ranks, each on a node of its own. */
Trace *trace_new(uint32_t ranks, uint32_t slots, uint32_t gpus);
void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

/* A suite that loads in a second. */
SimSuite *trace_add(Trace *trace, uint32_t tests, uint32_t retries);

/* Makes the scheduler, unless that was done: call it yourself only before sched_restore. */
Sched *trace_sched(Trace *trace);
/* All ranks become ready. */
const char *trace_begin(Trace *trace);

const char *trace_event(Trace *trace, Event event);
const char *trace_tick(Trace *trace, int64_t later_ms);
const char *trace_loaded(Trace *trace, uint32_t task, bool same_list);
const char *trace_attempt(Trace *trace, uint32_t task, Tf__Attempt attempt, Range covers);
const char *trace_result(Trace *trace, uint32_t task, uint32_t test, Tf__Outcome outcome);
const char *trace_fault(Trace *trace, uint32_t task, Tf__Phase phase);
const char *trace_returned(Trace *trace, uint32_t task, Range range);
const char *trace_ended(Trace *trace, uint32_t task);
const char *trace_lost(Trace *trace, uint32_t rank);
const char *trace_close(Trace *trace, uint32_t suite, bool passed);
const char *trace_reopen(Trace *trace, uint32_t suite, uint32_t count, const SchedPast *past);

#define expect(actions, text) g_assert_cmpstr(actions, ==, text)
