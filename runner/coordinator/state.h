/* state.h - what the two parts of the coordinator share: coordinator.c takes replies and carries
 * out actions, and reviews.c answers the scheduler's reviews. */
#pragma once

#include "runner/coordinator/output.h"
#include "runner/coordinator/sched_input.h"
#include "runner/trials/trials.h"

typedef struct {
    uint32_t suite, n_gpus;
    const RunTask *task;
    Trial *trial;           /* NULL unless it is one. */
    bool hides_gpus;        /* It takes the shortcut FEWER_GPUS. */
    bool had_neighbours;    /* It has shared a GPU with another task. */
    const char *known_hash; /* As in its Start. */
    GHashTable *replaced;   /* As in ListChange; NULL unless it collected another list. */
} StartedTask;

typedef struct Coordinator {
    Run *run;
    SchedInput *input;
    Tf__RankInfo *const *ranks;
    CoordinatorOutput out;
    bool list_only, interrupted, told_of_memory;
    int64_t now_ms;

    Sched *sched;
    Trials *trials; /* NULL if there are to be none. */
    GArray *actions;
    GArray *reviews;   /* Of Action: those that are still to be answered. */
    GHashTable *tasks; /* Of StartedTask, by id. */
} Coordinator;

/* Takes one step of the scheduler, and carries out its actions but for the reviews. */
void coordinator_step_once(Coordinator *coordinator, Event event);

/* Records the attempt for each test of the range, or once if that is empty. */
void coordinator_record_attempts(const Coordinator *coordinator, uint32_t suite, Range range,
                                 Tf__Attempt attempt);
void coordinator_record_not_run(const Coordinator *coordinator, uint32_t suite, Range range,
                                const char *reason);

void coordinator_answer_review(Coordinator *coordinator, Action review);
