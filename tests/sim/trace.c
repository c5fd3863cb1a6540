#include "tests/sim/trace.h"

Trace *trace_new(uint32_t ranks, uint32_t slots, uint32_t gpus)
{
    Trace *trace = g_new(Trace, 1);
    *trace = (Trace){
        .scenario = scenario_new(),
        .actions = g_array_new(false, false, sizeof(Action)),
        .starts = g_array_new(false, false, sizeof(Action)),
        .text = g_string_new(NULL),
    };
    scenario_add_ranks(trace->scenario, ranks, slots, gpus);
    return trace;
}

void trace_free(Trace *trace)
{
    sched_free(trace->sched);
    scenario_free(trace->scenario);
    g_array_unref(trace->actions);
    g_array_unref(trace->starts);
    g_string_free(trace->text, true);
    g_free(trace->specs);
    g_free(trace);
}

SimSuite *trace_add(Trace *trace, uint32_t tests, uint32_t retries)
{
    SimSuite *suite = scenario_add_suite(trace->scenario, tests, G_USEC_PER_SEC);
    suite->spec.retries = retries;
    return suite;
}

Sched *trace_sched(Trace *trace)
{
    const Scenario *scenario = trace->scenario;
    if (!trace->sched) {
        trace->specs = scenario_specs(scenario);
        trace->sched = sched_new(trace->specs, scenario->suites->len, scenario_rank(scenario, 0),
                                 scenario->ranks->len, 1);
    }
    return trace->sched;
}

static void spell(GString *text, const Action *action)
{
    static const char *const verbs[] = {
        [ACTION_START] = "start",   [ACTION_ASSIGN] = "assign",   [ACTION_RECALL] = "recall",
        [ACTION_FINISH] = "finish", [ACTION_CANCEL] = "cancel",   [ACTION_RECORD] = "again",
        [ACTION_DRAIN] = "drain",   [ACTION_ABANDON] = "abandon", [ACTION_REVIEW] = "review",
    };
    ActionKind kind = action->kind;
    g_string_append(text, text->len ? "; " : "");
    g_string_append(text, kind == ACTION_REVIEW && action->final ? "last " : "");
    g_string_append(text, kind == ACTION_RECORD && action->final ? "final" : verbs[kind]);
    if (kind < ACTION_RECORD)
        g_string_append_printf(text, " %u", action->task);
    if (kind == ACTION_START || (kind >= ACTION_RECORD && kind != ACTION_DRAIN))
        g_string_append_printf(text, " s%u", action->suite);
    if (kind == ACTION_START || kind == ACTION_DRAIN)
        g_string_append_printf(text, " r%u", action->rank);
    for (uint32_t i = 0; i < action->n_gpus; i++)
        g_string_append_printf(text, "%s%u", i ? "," : " gpus ", action->gpus[i]);
    if (action->range.count)
        g_string_append_printf(text, " %u", action->range.first);
    if (action->range.count > 1)
        g_string_append_printf(text, "-%u", action->range.first + action->range.count - 1);
    if (kind == ACTION_ABANDON)
        g_string_append_printf(text, ": %s", action->reason);
}

static void step_once(Trace *trace, Event event, GArray *reviews)
{
    event.now_ms = trace->now_ms;
    g_array_set_size(trace->actions, 0);
    sched_step(trace_sched(trace), &event, trace->actions);
    for (uint32_t i = 0; i < trace->actions->len; i++) {
        const Action *action = &g_array_index(trace->actions, Action, i);
        if (action->kind == ACTION_REVIEW && !trace->shows_reviews)
            g_array_append_val(reviews, action->suite);
        else
            spell(trace->text, action);
        if (action->kind == ACTION_START)
            g_array_append_vals(trace->starts, action, 1);
    }
}

static void step(Trace *trace, Event event)
{
    g_autoptr(GArray) reviews = g_array_new(false, false, sizeof(uint32_t));
    step_once(trace, event, reviews);
    for (uint32_t i = 0; i < reviews->len; i++) {
        Event answer = {.kind = EVENT_REVIEWED,
                        .reviewed = {.suite = g_array_index(reviews, uint32_t, i), .passed = true}};
        step_once(trace, answer, reviews);
    }
}

const char *trace_event(Trace *trace, Event event)
{
    g_string_truncate(trace->text, 0);
    step(trace, event);
    return trace->text->str;
}

const char *trace_begin(Trace *trace)
{
    for (uint32_t rank = 0; rank < trace->scenario->ranks->len; rank++)
        step(trace, (Event){.kind = EVENT_RANK_READY, .rank = rank});
    return trace->text->str;
}

const char *trace_tick(Trace *trace, int64_t later_ms)
{
    trace->now_ms += later_ms;
    return trace_event(trace, (Event){.kind = EVENT_TICK});
}

const char *trace_loaded(Trace *trace, uint32_t task, bool same_list)
{
    uint32_t index = g_array_index(trace->starts, Action, task - 1).suite;
    const SimSuite *suite = scenario_suite(trace->scenario, index);
    return trace_event(trace,
                       (Event){.kind = EVENT_LOADED,
                               .task = task,
                               .loaded = {sim_suite_list(suite), same_list, suite->load_us}});
}

const char *trace_attempt(Trace *trace, uint32_t task, Tf__Attempt attempt, Range covers)
{
    return trace_event(trace,
                       (Event){.kind = EVENT_RESULT, .task = task, .result = {&attempt, covers}});
}

const char *trace_result(Trace *trace, uint32_t task, uint32_t test, Tf__Outcome outcome)
{
    return trace_attempt(trace, task, (Tf__Attempt){.test = test, .outcome = outcome}, (Range){0});
}

const char *trace_fault(Trace *trace, uint32_t task, Tf__Phase phase)
{
    return trace_attempt(trace, task, (Tf__Attempt){.phase = phase, .outcome = TF__OUTCOME__ERROR},
                         (Range){0});
}

const char *trace_returned(Trace *trace, uint32_t task, Range range)
{
    return trace_event(trace,
                       (Event){.kind = EVENT_RETURNED, .task = task, .returned = {&range, 1}});
}

const char *trace_ended(Trace *trace, uint32_t task)
{
    return trace_event(trace, (Event){.kind = EVENT_ENDED, .task = task});
}

const char *trace_lost(Trace *trace, uint32_t rank)
{
    return trace_event(trace, (Event){.kind = EVENT_RANK_LOST, .rank = rank});
}

const char *trace_close(Trace *trace, uint32_t suite, bool passed)
{
    return trace_event(
        trace, (Event){.kind = EVENT_REVIEWED, .reviewed = {.suite = suite, .passed = passed}});
}

const char *trace_reopen(Trace *trace, uint32_t suite, uint32_t count, const SchedPast *past)
{
    SchedList list = {.count = count};
    return trace_event(trace, (Event){.kind = EVENT_REVIEWED,
                                      .reviewed = {.suite = suite, .list = &list, .past = past}});
}
