/* sched.h - which tests run where and when: a pure state machine.
 *
 * An event and the time go in, and actions come out; base/base.h defines both. A task is one load
 * of one suite on one slot. The scheduler starts tasks, and hands them ranges of the suite's list
 * as they go. Call sched_new, sched_restore for what earlier sessions did, and then sched_step for
 * each event until sched_state says that the run is over. The scheduler knows nothing of names,
 * processes or frameworks, and asks whether a suite has passed. proto/talk.proto says what workers
 * do with its orders.
 *
 * sched.c takes each event through three rooms: suites/ records it, retry/ decides what runs again,
 * and dispatch/ hands out work on the slots of cluster/. A room reads those before it, and never
 * calls a later one. docs/design/scheduling.md gives the rules and their reasons.
 */
#pragma once

#include "runner/sched/base/base.h"
#include "runner/sched/base/task.h"

typedef struct Sched Sched;

/* The suites and all that they point to must outlive the scheduler. Tasks are numbered from
 * `first_task`. No rank gets work before its EVENT_RANK_READY, but a suite that none of them could
 * ever hold is abandoned in the first step. */
Sched *sched_new(const SchedSuite *suites, uint32_t n_suites, const SchedRank *ranks,
                 uint32_t n_ranks, uint32_t first_task);
void sched_free(Sched *sched);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sched, sched_free)

/* Before the first step: what earlier sessions did with a suite. `past` has an entry for each test.
 * A NULL list means that the suite ended without one. */
void sched_restore(Sched *sched, uint32_t index, const SchedList *list, const SchedPast *past);

/* Appends to `actions`, an array of Action. */
void sched_step(Sched *sched, const Event *event, GArray *actions);

/* Whether the task has been started, and has neither ended nor been lost with its rank. */
bool sched_task_is_live(const Sched *sched, uint32_t task);

typedef enum {
    SCHED_WORKING,
    SCHED_DONE,  /* Every suite has had its review, and no task is live. */
    SCHED_STUCK, /* Work remains that the ranks which are left cannot do. */
} SchedState;

SchedState sched_state(const Sched *sched);

typedef struct {
    uint32_t suites_done, suites_unlisted;
    uint32_t tests_listed, tests_done;
    uint32_t slots, slots_busy;
    int64_t left_ms; /* An estimate; negative while there is none. */
} SchedProgress;

SchedProgress sched_progress(const Sched *sched, int64_t now_ms);

/* A better estimate, which costs a look at every suite. */
int64_t sched_left_ms(const Sched *sched, int64_t now_ms);

/* What a task is busy with. */
typedef struct {
    uint32_t task, suite;
    uint32_t test; /* LOAD_AS_TEST while it loads, and for a trial. */
    int64_t since_ms;
} SchedBusy;

/* Returns an array of SchedBusy, the one that began first at the front. */
GArray *sched_busy(const Sched *sched);
