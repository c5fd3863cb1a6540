#include "runner/sched/base/step.h"

void step_begin(SchedStep *step, int64_t now_ms, GArray *actions)
{
    step_clear(step);
    *step = (SchedStep){.now_ms = now_ms, .actions = actions, .first_action = actions->len};
}

void step_clear(SchedStep *step)
{
    g_clear_pointer(&step->reasons, g_string_chunk_free);
}

static Action *last_action(const SchedStep *step)
{
    return &g_array_index(step->actions, Action, step->actions->len - 1);
}

static void append(SchedStep *step, Action action)
{
    if (action.reason && !step->reasons)
        step->reasons = g_string_chunk_new(256);
    if (action.reason)
        action.reason = g_string_chunk_insert_const(step->reasons, action.reason);
    g_array_append_val(step->actions, action);
}

void step_order(SchedStep *step, const SchedTask *task, ActionKind kind, Range range)
{
    Action action = {
        .kind = kind,
        .rank = task->booking.rank,
        .task = task->id,
        .suite = task->suite,
        .range = range,
    };
    if (kind == ACTION_START) {
        action.slot = task->booking.slot;
        action.plain = task->plain;
        action.trial = task->trial;
        action.cpus = task->booking.cpus;
        action.gpus = task->booking.gpus;
        action.n_gpus = task->booking.n_gpus;
        action.sharers = task->booking.sharers;
        action.others = task->booking.next;
    }
    append(step, action);
}

void step_record(SchedStep *step, const SchedTask *task, Range range, bool final)
{
    Action *last = step->actions->len > step->first_action ? last_action(step) : NULL;
    if (range.count && last && last->kind == ACTION_RECORD && last->final == final &&
        last->range.first + last->range.count == range.first) {
        last->range.count += range.count;
        return;
    }
    step_order(step, task, ACTION_RECORD, range);
    last_action(step)->final = final;
}

void step_abandon(SchedStep *step, uint32_t suite, Range range, const char *reason)
{
    Action action = {
        .kind = ACTION_ABANDON, .suite = suite, .range = range, .final = true, .reason = reason};
    append(step, action);
}

void step_review(SchedStep *step, uint32_t suite, bool final)
{
    append(step, (Action){.kind = ACTION_REVIEW, .suite = suite, .final = final});
}

void step_drain(SchedStep *step, uint32_t rank, const uint32_t *gpu, const char *reason)
{
    Action action = {
        .kind = ACTION_DRAIN, .rank = rank, .gpus = gpu, .n_gpus = gpu != NULL, .reason = reason};
    append(step, action);
}
