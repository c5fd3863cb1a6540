/* batches.h - sorts each suite's open tests into batches, and keeps those that want a slot waiting.
 *
 * A suite runs in rounds. A round sorts the tests that have no final outcome into batches, by the
 * conditions of their next attempt, so the tests of a batch can share a process. A batch waits for
 * its first task, and more may join. The next round begins when every test has had its result.
 */
#pragma once

#include "runner/sched/dispatch/outlook.h"
#include "runner/sched/dispatch/waiting.h"
#include "runner/sched/retry/retry.h"
#include "runner/sched/suites/tasks.h"

typedef struct Batch Batch;
typedef struct Batches Batches;

/* The parts that batches read and never change. */
typedef struct {
    const SuiteTable *suites;
    const TaskTable *tasks;
    const Estimates *estimates;
    const Retries *retries;
    const Cluster *cluster;
} BatchInputs;

Batches *batches_new(BatchInputs inputs, Waiting *waiting);
void batches_free(Batches *batches); /* Every task must have been detached. */

/* Plans the first round of a suite that has been opened, or else a batch to bring its list. */
void batches_open(Batches *batches, uint32_t suite, int64_t now_ms);
/* Plans a round if the suite is open, has a list and is in no round. Returns whether it did. */
bool batches_next_round(Batches *batches, uint32_t suite, int64_t now_ms);
bool batches_round_has_tests(const Batches *batches, uint32_t suite);
void batches_add_probe(Batches *batches, uint32_t suite, uint32_t test, uint32_t component);
void batches_add_trial(Batches *batches, uint32_t suite, uint32_t number, SchedTrial trial);
/* Makes the batch's further tasks keep away from the component. */
void batches_avoid(Batches *batches, Batch *batch, uint32_t component);
/* Gives the suite's further tasks their GPUs to themselves, and winds up those that share. */
void batches_stop_sharing(Batches *batches, uint32_t suite, SchedStep *step);
/* Drops the suite's tests and cancels its tasks, but for probes and trials. */
void batches_give_up(Batches *batches, uint32_t suite, SchedStep *step);
/* Cancels the loads that no test waits for, which would hold up a slot and the end of the run. */
void batches_cancel_needless_loads(Batches *batches, uint32_t suite, SchedStep *step);
/* After any change: makes the suite's batches wait or stop waiting, and frees the spent ones. */
void batches_update(Batches *batches, uint32_t suite);

/* Gives a new task its batch and its lease. */
void batches_attach(Batch *batch, SchedTask *task, int64_t now_ms);
/* Gives a task that has loaded its first tests, or sends it away. */
void batches_begin_tests(Batches *batches, const SchedTask *task, SchedStep *step);
/* Frees the task's lease, and returns the pool, which lasts until the next batches_update. */
TestPool *batches_detach(SchedTask *task);
WorkLeft batches_work_left(const Batches *batches, const SchedTask *task);

const SlotRequest *batches_request(const Batch *batch);
/* Returns the batches that have tasks and more than one test, so that a slot might join them. */
const GList *batches_joinable(const Batches *batches);
bool batches_is_joinable(const Batch *batch);
Outlook batches_outlook(const Batches *batches, const Batch *batch, int64_t now_ms);
/* Returns the time until the run ends, or -1 while there is nothing to go by. */
int64_t batches_left_ms(const Batches *batches, int64_t now_ms);

/* Returns a list of Batch, with those that wait for a slot. */
const GSList *batches_of_suite(const Batches *batches, uint32_t suite);

/* What a batch has left, with its loads. */
typedef struct {
    double us;
    bool is_divisible;
} BatchWork;

BatchWork batches_work(const Batches *batches, const Batch *batch, int64_t now_ms);
