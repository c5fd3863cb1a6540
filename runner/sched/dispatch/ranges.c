/* ranges.c - which tests each task of a batch gets, and when.
 *
 * The first task reserves the whole batch, and is assigned a little at a time. A task that runs
 * low takes the far end of the largest reserve. Once only assigned tests are left, it recalls them.
 */
#include "runner/sched/state.h"

/* A task is topped up to twice this much work when it has less. It is many round trips. */
static const double AHEAD_US = 200e3;
/* Less work than this is done by the time that a recall has moved it. */
static const double WORTH_RECALL_US = 20e3;
/* A test that has run this long holds up those behind it, however short they are. */
static const int64_t HOLDS_UP_MS = 100;
/* A process that loads faster than this is not worth a round trip's wait to keep. */
static const double CHEAP_LOAD_US = 250e3;

/* A range that is a process of its own takes this long, and this many loads. */
static const double RANGE_US = 1e6;
static const double RANGE_LOADS = 10;

static void assign(Sched *sched, SchedTask *task, Spans *from, uint64_t weight_us)
{
    g_auto(Spans) tests = SPANS_INIT(from->weights);
    spans_move_head(from, &tests, weight_us);
    if (!task->assigned.count)
        task->since_ms = sched->now_ms;
    task->keeps = task->batch->suite->spec->process_per_range;
    for (GList *link = tests.ranges.head; link; link = link->next) {
        const Range *range = link->data;
        spans_append(&task->assigned, *range);
        sched_task_order(sched, task, ACTION_ASSIGN, *range);
    }
}

/* The weight of the assigned tests behind the one that is running. */
static uint64_t queued_us(const SchedTask *task)
{
    return task->assigned.weight_us - spans_first_weight_us(&task->assigned);
}

static bool is_worth_recall(const Sched *sched, const SchedTask *task, double pace)
{
    if (task->stage == TASK_ENDING || task->keeps || task->assigned.count < 2)
        return false;
    return pace * (double)queued_us(task) >= WORTH_RECALL_US ||
           sched->now_ms - task->since_ms >= HOLDS_UP_MS;
}

static uint64_t spare_us(const Sched *sched, const SchedTask *task, double pace)
{
    return task->reserved.weight_us + (is_worth_recall(sched, task, pace) ? queued_us(task) : 0);
}

/* The other task with the most to give, if any has some, and a fair share for each task. */
static SchedTask *richest_other(const Sched *sched, const SchedTask *task, double pace,
                                uint64_t *share_us)
{
    const Batch *batch = task->batch;
    SchedTask *richest = NULL;
    uint64_t most_us = 0, sum_us = 0;
    for (GList *link = batch->tasks.head; link; link = link->next) {
        SchedTask *other = link->data;
        uint64_t has_us = spare_us(sched, other, pace);
        sum_us += has_us;
        if (other != task && has_us > most_us) {
            richest = other;
            most_us = has_us;
        }
    }
    *share_us = MIN(most_us / 2, sum_us / (batch->n_running + batch->n_loading));
    return richest;
}

/* Finds tests for a task whose reserve is empty. Returns false if there will be none. */
static bool restock(Sched *sched, SchedTask *task, double pace)
{
    if (task->batch->pool.count) {
        spans_merge(&task->batch->pool, &task->reserved);
        return true;
    }
    uint64_t share_us;
    SchedTask *other = richest_other(sched, task, pace, &share_us);
    if (!other)
        return false;

    bool idle = !task->assigned.count;
    if (other->reserved.count && other->reserved.weight_us >= share_us / 2) {
        if (idle || share_us > queued_us(task))
            spans_move_tail(&other->reserved, &task->reserved, share_us);
    } else if (idle && !other->recalling) {
        other->recalling = true;
        sched_task_order(sched, other, ACTION_RECALL, (Range){0});
    }
    return true;
}

/* A task that is told to finish cannot take its tests again after a recall. So it is told early,
 * which saves it a round trip, only where a recall is unlikely and a new load cheap. */
static bool may_finish(const Sched *sched, const SchedTask *task, double pace)
{
    const Batch *batch = task->batch;
    double load_us = estimate_load_us(sched, batch->suite);
    return task->assigned.count <= 1 || (batch->spent_us > 0 && load_us < CHEAP_LOAD_US &&
                                         pace * (double)queued_us(task) < load_us);
}

static void top_up(Sched *sched, SchedTask *task)
{
    double pace = estimate_pace(task->batch);
    uint64_t ahead_us = (uint64_t)(AHEAD_US / pace) + 1;
    while (task->assigned.count < 2 || queued_us(task) < ahead_us) {
        if (!task->reserved.count && !restock(sched, task, pace)) {
            if (may_finish(sched, task, pace))
                sched_task_finish(sched, task);
            return;
        }
        if (!task->reserved.count)
            return;
        assign(sched, task, &task->reserved, 2 * ahead_us - MIN(queued_us(task), ahead_us));
    }
}

/* Where each range is a process, a range should dwarf the load, but leave a share for other slots:
 * it cannot be recalled. Before the first result it may be of any length, so it is kept small. */
static uint64_t range_us(const Sched *sched, const SchedTask *task, double pace)
{
    const Batch *batch = task->batch;
    uint32_t others = cluster_slots(sched->cluster) - 1;
    double load_us = estimate_load_us(sched, batch->suite);
    double left_us = (double)weights_of(&batch->suite->weights, (Range){0, batch->left});
    if (batch->spent_us == 0 && !batch->suite->timed)
        return (uint64_t)(left_us / (1 + 16.0 * others));
    double wanted_us = MAX(RANGE_US, RANGE_LOADS * load_us) / pace;
    double share_us = MAX(left_us / (1 + 2.0 * others), 2 * load_us / pace);
    return (uint64_t)MIN(wanted_us, share_us);
}

static void assign_range(Sched *sched, SchedTask *task)
{
    double pace = estimate_pace(task->batch);
    if (!task->assigned.count && (task->reserved.count || restock(sched, task, pace)))
        assign(sched, task, &task->reserved, range_us(sched, task, pace));
    if (!task->reserved.count && !restock(sched, task, pace))
        sched_task_finish(sched, task);
}

void ranges_hand_out(Sched *sched, SchedTask *task)
{
    Batch *batch = task->batch;
    const SchedSuite *spec = batch->suite->spec;
    if (task->stage != TASK_RUNNING || task->recalling)
        return;

    if (spec->process_per_test) {
        assign(sched, task, batch->long_tests.count ? &batch->long_tests : &batch->pool, 0);
        sched_task_finish(sched, task);
    } else if (spec->no_split || task->own_list) {
        spans_merge(&batch->long_tests, &batch->pool);
        assign(sched, task, &batch->pool, UINT64_MAX);
        sched_task_finish(sched, task);
    } else {
        /* A long test never queues behind another: the next task that is free should have it. */
        if (batch->long_tests.count && !task->assigned.count)
            assign(sched, task, &batch->long_tests, 0);
        if (!batch->long_tests.count)
            (spec->process_per_range ? assign_range : top_up)(sched, task);
    }
}

void ranges_hand_out_to_idle(Sched *sched, Batch *batch)
{
    for (GList *link = batch->tasks.head; link && batch->n_running; link = link->next) {
        SchedTask *task = link->data;
        if (!task->assigned.count)
            ranges_hand_out(sched, task);
    }
}

void ranges_returned(Sched *sched, SchedTask *task, const Range *ranges, uint32_t n_ranges)
{
    Batch *batch = task->batch;
    g_auto(Spans) tests = SPANS_INIT(task->assigned.weights);
    for (uint32_t i = 0; i < n_ranges; i++)
        spans_cut(&task->assigned, ranges[i], &tests);
    task->recalling = false;
    task->keeps = !tests.count;
    spans_merge(&tests, task->stage == TASK_RUNNING ? &task->reserved : &batch->pool);
    ranges_hand_out_to_idle(sched, batch);
    ranges_hand_out(sched, task);
    suite_update(sched, batch->suite);
}
