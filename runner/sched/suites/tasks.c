/* task.c - starts tasks, and follows them from their load to their end. */
#include "runner/sched/state.h"

void sched_task_order(Sched *sched, const SchedTask *task, ActionKind kind, Range range)
{
    Action action = {
        .kind = kind,
        .rank = task->booking.rank,
        .task = task->id,
        .suite = task->batch->suite->index,
        .range = range,
    };
    if (kind == ACTION_START) {
        action.slot = task->booking.slot;
        action.cpus = task->booking.cpus;
        action.gpus = task->booking.gpus;
        action.n_gpus = task->booking.n_gpus;
    }
    g_array_append_val(sched->actions, action);
}

bool sched_task_start(Sched *sched, Batch *batch)
{
    Booking booking;
    if (!cluster_book(sched->cluster, &batch->line->demand, &booking))
        return false;

    Suite *suite = batch->suite;
    SchedTask *task = g_new(SchedTask, 1);
    *task = (SchedTask){
        .id = sched->next_task++,
        .batch = batch,
        .line = batch->line,
        .in_batch.data = task,
        .in_sched.data = task,
        .booking = booking,
        .since_ms = sched->now_ms,
        .reserved = SPANS_INIT(&suite->weights),
        .assigned = SPANS_INIT(&suite->weights),
    };
    g_hash_table_insert(sched->task_by_id, GUINT_TO_POINTER(task->id), task);
    g_queue_push_tail_link(&sched->tasks, &task->in_sched);
    g_queue_push_tail_link(&batch->tasks, &task->in_batch);
    batch->n_loading++;
    task->line->n_tasks++;
    suite->n_tasks++;
    suite->task_time_ms -= sched->now_ms;
    sched_task_order(sched, task, ACTION_START, (Range){0});

    estimate_set_forecast(sched, suite, false);
    suite_update(sched, suite);
    return true;
}

void sched_task_set_stage(SchedTask *task, SchedTaskStage stage)
{
    Batch *batch = task->batch;
    batch->n_loading -= task->stage == TASK_LOADING;
    batch->n_running -= task->stage == TASK_RUNNING;
    batch->n_running += stage == TASK_RUNNING;
    task->stage = stage;
    if (stage != TASK_RUNNING)
        spans_merge(&task->reserved, &batch->pool);
}

void sched_task_finish(Sched *sched, SchedTask *task)
{
    sched_task_set_stage(task, TASK_FINISHING);
    sched_task_order(sched, task, ACTION_FINISH, (Range){0});
}

void sched_task_cancel(Sched *sched, SchedTask *task)
{
    task->excused = true;
    if (task->stage == TASK_ENDING)
        return;
    sched_task_set_stage(task, TASK_ENDING);
    sched_task_order(sched, task, ACTION_CANCEL, (Range){0});
}

/* Whether the task and one that already runs the suite would not be working from the same list. */
static bool would_mix_lists(const SchedTask *task)
{
    for (GList *link = task->batch->tasks.head; link; link = link->next) {
        const SchedTask *other = link->data;
        bool runs = other->stage == TASK_RUNNING || other->assigned.count;
        if (other != task && runs && (task->own_list || other->own_list))
            return true;
    }
    return false;
}

static void take_list(Sched *sched, Suite *suite, const SchedList *list)
{
    suite_set_list(sched, suite, list);
    if (suite->stage == SUITE_OPEN)
        batches_plan_round(sched, suite, TIER_BEGUN);
    else
        suite_give_up(sched, suite, "the suite was given up while it was loading");
}

static void begin_tests(Sched *sched, SchedTask *task)
{
    Suite *suite = task->batch->suite;
    sched_task_set_stage(task, TASK_RUNNING);
    task->since_ms = sched->now_ms;
    /* Processes that run one test each share nothing, so their lists need not agree. */
    bool shares = !suite->spec->process_per_test && !task->batch->trial_site;
    suite->unsplit |= shares && task->own_list;
    if (shares && suite->unsplit && would_mix_lists(task))
        sched_task_finish(sched, task);
    else
        ranges_hand_out(sched, task);
}

void sched_task_loaded(Sched *sched, SchedTask *task, const Event *event)
{
    Batch *batch = task->batch;
    Suite *suite = batch->suite;
    if (task->loaded)
        return;
    task->loaded = true;
    task->own_list = suite->listed && !event->loaded.same_list;
    estimate_note_load(sched, suite, event->loaded.load_us);
    if (!suite->listed)
        take_list(sched, suite, &event->loaded.list);

    if (batch->trial_site && !batch->pool.count) {
        health_note_trial(sched, task, false);
    } else if (!batch->trial_site && suite->load.fails) {
        health_note_retry(sched, task, LOAD_AS_TEST, suite->load.site, true);
        suite->load = (Tries){0};
    }
    if (task->stage == TASK_LOADING)
        begin_tests(sched, task);
    suite_update(sched, suite);
    sched->changed = true;
}

void sched_task_free(Sched *sched, SchedTask *task)
{
    g_hash_table_remove(sched->task_by_id, GUINT_TO_POINTER(task->id));
    g_queue_unlink(&sched->tasks, &task->in_sched);
    g_queue_unlink(&task->batch->tasks, &task->in_batch);
    cluster_release(sched->cluster, &task->booking);
    spans_clear(&task->reserved);
    spans_clear(&task->assigned);
    g_free(task);
}

void sched_task_ended(Sched *sched, SchedTask *task, bool lost)
{
    Batch *batch = task->batch;
    Suite *suite = batch->suite;
    bool did_as_told = task->stage == TASK_FINISHING && !task->assigned.count;
    sched_task_set_stage(task, TASK_ENDING);
    spans_merge(&task->assigned, &batch->pool);
    if (batch->trial_site)
        health_note_trial(sched, task, false);
    else if (!lost && !task->excused && !did_as_told)
        result_missing(sched, task);

    task->line->n_tasks--;
    suite->n_tasks--;
    suite->task_time_ms += sched->now_ms;
    sched_task_free(sched, task);

    if (!batch->place && batch->tier > TIER_BEGUN)
        batch->tier = TIER_BEGUN;
    ranges_hand_out_to_idle(sched, batch);
    suite_update(sched, suite);
    sched->changed = true;
}
