#include "runner/coordinator/dispatch.h"

#include "runner/coordinator/fitness.h"

enum { TICK_MS = 100 };

typedef struct {
    DispatchParts parts;
    const Run *run;
    Sched *sched;
    GArray *actions;
    GHashTable *suite_of_task;
    uv_timer_t ticker;
} Dispatch;

static void record(Dispatch *dispatch, const Tf__Record *record)
{
    recorder_add(dispatch->parts.recorder, record);
}

static G_GNUC_PRINTF(5, 6) void announce(Dispatch *dispatch, Tf__Notice__Kind kind, uint32_t rank,
                                         const char *gpu, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);

    const Tf__Hello *hello = ranks_get(dispatch->parts.ranks, rank)->hello;
    Tf__Notice notice = TF__NOTICE__INIT;
    notice.kind = kind;
    notice.text = text;
    notice.node = hello ? hello->node : "";
    notice.gpu = (char *)gpu;
    record(dispatch, RECORD(NOTICE, notice, &notice));
    progress_say(dispatch->parts.progress, "%s", text);
}

/* Actions */

static void start_task(Dispatch *dispatch, const Action *action)
{
    const Tf__Setup *share = ranks_get(dispatch->parts.ranks, action->rank)->setup;
    g_autofree char **gpus = g_new(char *, action->n_gpus);
    for (uint32_t i = 0; i < action->n_gpus; i++)
        gpus[i] = share->gpus[action->gpus[i]];

    Tf__Task task = TF__TASK__INIT;
    Tf__Start start = TF__START__INIT;
    Tf__Suite suite = sched_input_suite(dispatch->parts.input, action->suite);
    task.id = start.task = action->task;
    task.slot = start.slot = action->slot;
    task.gpus = start.gpus = gpus;
    task.n_gpus = start.n_gpus = action->n_gpus;
    task.suite = action->suite;
    task.rank = action->rank;
    task.started_at_ms = recorder_now_ms(dispatch->parts.recorder);
    start.suite = &suite;
    start.cpus = action->cpus;
    start.list_known = dispatch->run->suites[action->suite].hash != NULL;
    g_hash_table_insert(dispatch->suite_of_task, GUINT_TO_POINTER(action->task),
                        GUINT_TO_POINTER(action->suite));
    record(dispatch, RECORD(TASK, task, &task));
    ranks_order(dispatch->parts.ranks, action->rank, ORDER(START, start, &start));
}

static void assign(Dispatch *dispatch, const Action *action)
{
    Tf__Range range = TF__RANGE__INIT;
    range.first = action->range.first;
    range.count = action->range.count;
    Tf__Tests tests = TF__TESTS__INIT;
    tests.task = action->task;
    tests.ranges = (Tf__Range *[]){&range};
    tests.n_ranges = 1;
    ranks_order(dispatch->parts.ranks, action->rank, ORDER(ASSIGN, assign, &tests));
}

/* Records the attempt for each test of the action's range, or once if that is empty. */
static void record_attempts(Dispatch *dispatch, const Action *action, Tf__Attempt attempt)
{
    uint32_t own_test = attempt.test;
    uint64_t own_us = attempt.duration_us;
    attempt.suite = action->suite;
    for (uint32_t i = 0; i < MAX(action->range.count, 1); i++) {
        attempt.test = action->range.first + i;
        attempt.duration_us = !action->range.count || attempt.test == own_test ? own_us : 0;
        record(dispatch, RECORD(ATTEMPT, attempt, &attempt));
        if (!recorder_has_failed(dispatch->parts.recorder))
            progress_attempt(dispatch->parts.progress, &attempt);
    }
}

static void abandon(Dispatch *dispatch, const Action *action)
{
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.phase = action->range.count ? TF__PHASE__TEST : TF__PHASE__LOAD;
    attempt.outcome = TF__OUTCOME__NOT_RUN;
    attempt.final = true;
    attempt.message = (char *)action->reason;
    record_attempts(dispatch, action, attempt);

    /* A suite's tests may be abandoned in several ranges, one after the other. */
    const Action *before = action - 1;
    if (action == (Action *)dispatch->actions->data || before->kind != ACTION_ABANDON ||
        before->suite != action->suite)
        progress_say(dispatch->parts.progress, "%s is given up: %s",
                     dispatch->run->suites[action->suite].name, action->reason);
}

static void drain(Dispatch *dispatch, const Action *action)
{
    const RankReport *rank = ranks_get(dispatch->parts.ranks, action->rank);
    const char *gpu = action->n_gpus ? rank->setup->gpus[action->gpus[0]] : "";
    announce(dispatch, TF__NOTICE__KIND__DRAINED, action->rank, gpu,
             "%s%s%snode %s gets no more work: %s", *gpu ? "GPU " : "", gpu, *gpu ? " of " : "",
             rank->hello->node, action->reason);
}

static void act(Dispatch *dispatch, const Action *action, const Event *cause)
{
    Ranks *ranks = dispatch->parts.ranks;
    switch (action->kind) {
    case ACTION_START:
        start_task(dispatch, action);
        break;
    case ACTION_ASSIGN:
        assign(dispatch, action);
        break;
    case ACTION_RECALL:
        ranks_order(ranks, action->rank, ORDER(RECALL, recall, action->task));
        break;
    case ACTION_FINISH:
        ranks_order(ranks, action->rank, ORDER(FINISH, finish, action->task));
        break;
    case ACTION_CANCEL:
        ranks_order(ranks, action->rank, ORDER(CANCEL, cancel, action->task));
        break;
    case ACTION_RECORD: {
        Tf__Attempt attempt = *cause->result.attempt;
        attempt.final = action->final;
        record_attempts(dispatch, action, attempt);
        break;
    }
    case ACTION_ABANDON:
        abandon(dispatch, action);
        break;
    case ACTION_DRAIN:
        drain(dispatch, action);
        break;
    }
}

static void step(Dispatch *dispatch, Event event)
{
    event.now_ms = recorder_now_ms(dispatch->parts.recorder);
    g_array_set_size(dispatch->actions, 0);
    sched_step(dispatch->sched, &event, dispatch->actions);

    /* Once interrupted, the last results are still recorded, but the workers take no orders. */
    bool interrupted = ranks_interruption(dispatch->parts.ranks);
    for (guint i = 0; i < dispatch->actions->len; i++) {
        const Action *action = &g_array_index(dispatch->actions, Action, i);
        if (!interrupted || action->kind == ACTION_RECORD)
            act(dispatch, action, &event);
    }
}

/* Events */

static void on_gone(Dispatch *dispatch, uint32_t rank)
{
    const RankReport *state = ranks_get(dispatch->parts.ranks, rank);
    g_autofree char *who = ranks_describe(dispatch->parts.ranks, rank);
    if (state->hello && *state->hello->problem)
        announce(dispatch, TF__NOTICE__KIND__UNFIT, rank, "", "%s gets no work: %s", who,
                 state->gone);
    else
        announce(dispatch, TF__NOTICE__KIND__RANK_LOST, rank, "",
                 "%s %s, and is lost; its work goes to the others", who, state->gone);
    step(dispatch, (Event){.kind = EVENT_RANK_LOST, .rank = rank});
}

static void on_ready(Dispatch *dispatch, uint32_t rank, const Tf__Ready *ready)
{
    Ranks *ranks = dispatch->parts.ranks;
    g_autofree char *who = ranks_describe(ranks, rank);
    g_autofree char *problem = fitness_problem(ready, dispatch->parts.reference);
    if (problem) {
        ranks_dismiss(ranks, rank, problem);
        announce(dispatch, TF__NOTICE__KIND__UNFIT, rank, "", "%s gets no work: %s", who, problem);
        step(dispatch, (Event){.kind = EVENT_RANK_LOST, .rank = rank});
        return;
    }

    /* A node is described by its first rank, unless that one failed. */
    const Tf__Setup *share = ranks_get(ranks, rank)->setup;
    if (share->local_rank == 0 || !run_find_environment(dispatch->run, ready->environment->node))
        record(dispatch, RECORD(ENVIRONMENT, environment, ready->environment));

    g_autofree uint32_t *bad_gpus = g_new(uint32_t, ready->n_bad_gpus);
    for (size_t i = 0; i < ready->n_bad_gpus; i++) {
        bad_gpus[i] = ready->bad_gpus[i]->gpu;
        const char *gpu = share->gpus[bad_gpus[i]];
        announce(dispatch, TF__NOTICE__KIND__UNFIT, rank, gpu, "GPU %s of %s gets no work: %s", gpu,
                 who, ready->bad_gpus[i]->problem);
    }
    step(dispatch, (Event){.kind = EVENT_RANK_READY,
                           .rank = rank,
                           .ready = {bad_gpus, (uint32_t)ready->n_bad_gpus}});
}

static void send_names(Dispatch *dispatch, uint32_t rank, uint32_t task, const RunSuite *suite)
{
    g_autofree char **names = g_new(char *, suite->n_listed);
    for (uint32_t i = 0; i < suite->n_listed; i++)
        names[i] = (char *)suite->tests[i].name;
    Tf__Rename rename = TF__RENAME__INIT;
    rename.task = task;
    rename.names = names;
    rename.n_names = suite->n_listed;
    ranks_order(dispatch->parts.ranks, rank, ORDER(RENAME, rename, &rename));
}

static void on_loaded(Dispatch *dispatch, uint32_t rank, const Tf__Loaded *loaded)
{
    uint32_t task = loaded->load->task;
    if (!sched_task_is_live(dispatch->sched, task))
        return;
    uint32_t index =
        GPOINTER_TO_UINT(g_hash_table_lookup(dispatch->suite_of_task, GUINT_TO_POINTER(task)));
    const RunSuite *suite = &dispatch->run->suites[index];
    Event event = {.kind = EVENT_LOADED, .task = task, .loaded.load_us = loaded->load->load_us};

    record(dispatch, RECORD(TASK_LOADED, task_loaded, loaded->load));
    if (!suite->hash) {
        Tf__TestList list = *loaded->list;
        list.suite = index;
        record(dispatch, RECORD(TEST_LIST, test_list, &list));
        if (!dispatch->parts.list_only)
            event.loaded.list = sched_input_list(dispatch->parts.input, index);
    }
    event.loaded.same_list = g_strcmp0(suite->hash, loaded->list->hash) == 0;
    if (!event.loaded.same_list)
        send_names(dispatch, rank, task, suite);
    step(dispatch, event);
}

static void on_result(Dispatch *dispatch, const Tf__Result *result)
{
    Event event = {
        .kind = EVENT_RESULT, .task = result->attempt->task, .result.attempt = result->attempt};
    if (result->covers)
        event.result.covers = (Range){result->covers->first, result->covers->count};
    step(dispatch, event);
}

static void on_returned(Dispatch *dispatch, const Tf__Tests *tests)
{
    g_autofree Range *ranges = g_new(Range, tests->n_ranges);
    for (size_t i = 0; i < tests->n_ranges; i++)
        ranges[i] = (Range){tests->ranges[i]->first, tests->ranges[i]->count};
    step(dispatch, (Event){.kind = EVENT_RETURNED,
                           .task = tests->task,
                           .returned = {ranges, (uint32_t)tests->n_ranges}});
}

static void on_ended(Dispatch *dispatch, uint32_t task)
{
    if (!sched_task_is_live(dispatch->sched, task))
        return;
    Tf__TaskEnded ended = TF__TASK_ENDED__INIT;
    ended.task = task;
    ended.ended_at_ms = recorder_now_ms(dispatch->parts.recorder);
    record(dispatch, RECORD(TASK_ENDED, task_ended, &ended));
    step(dispatch, (Event){.kind = EVENT_ENDED, .task = task});
}

static void on_reply(uint32_t rank, const Tf__Reply *reply, void *data)
{
    Dispatch *dispatch = data;
    if (!reply)
        on_gone(dispatch, rank);
    else if (reply->kind_case == TF__REPLY__KIND_RESULT)
        on_result(dispatch, reply->result);
    else if (reply->kind_case == TF__REPLY__KIND_READY)
        on_ready(dispatch, rank, reply->ready);
    else if (reply->kind_case == TF__REPLY__KIND_LOADED)
        on_loaded(dispatch, rank, reply->loaded);
    else if (reply->kind_case == TF__REPLY__KIND_RETURNED)
        on_returned(dispatch, reply->returned);
    else if (reply->kind_case == TF__REPLY__KIND_ENDED)
        on_ended(dispatch, reply->ended);
    else if (reply->kind_case == TF__REPLY__KIND_NOTICE)
        announce(dispatch, TF__NOTICE__KIND__OTHER, rank, "", "%s", reply->notice);
}

static void on_tick(uv_timer_t *ticker)
{
    Dispatch *dispatch = ticker->data;
    step(dispatch, (Event){.kind = EVENT_TICK});
    progress_tick(dispatch->parts.progress, dispatch->sched,
                  recorder_now_ms(dispatch->parts.recorder));
}

static Sched *schedule(const DispatchParts *parts)
{
    uint32_t size = ranks_count(parts->ranks);
    g_autofree SchedRank *shares = g_new(SchedRank, size);
    g_autoptr(GHashTable) nodes = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < size; i++) {
        const RankReport *rank = ranks_get(parts->ranks, i);
        char *node = rank->hello ? rank->hello->node : "";
        if (!g_hash_table_contains(nodes, node))
            g_hash_table_insert(nodes, node, GUINT_TO_POINTER(g_hash_table_size(nodes)));
        shares[i] = (SchedRank){.node = GPOINTER_TO_UINT(g_hash_table_lookup(nodes, node)),
                                .slots = rank->setup->slots,
                                .gpus = (uint32_t)rank->setup->n_gpus,
                                .cpus = rank->setup->cpus,
                                .node_memory_mb = rank->hello ? rank->hello->memory_mb : 0};
    }
    return sched_input_schedule(parts->input, shares, size);
}

static void on_closed(uv_handle_t *ticker)
{
    g_free(ticker->data);
}

bool dispatch_run(const DispatchParts *parts)
{
    Ranks *ranks = parts->ranks;
    g_autoptr(Sched) sched = schedule(parts);
    g_autoptr(GArray) actions = g_array_new(false, false, sizeof(Action));
    g_autoptr(GHashTable) suite_of_task = g_hash_table_new(NULL, NULL);
    Dispatch *dispatch = g_new(Dispatch, 1);
    *dispatch = (Dispatch){.parts = *parts,
                           .run = recorder_run(parts->recorder),
                           .sched = sched,
                           .actions = actions,
                           .suite_of_task = suite_of_task};
    uv_timer_init(ranks_loop(ranks), &dispatch->ticker);
    dispatch->ticker.data = dispatch;
    uv_timer_start(&dispatch->ticker, on_tick, 0, TICK_MS);

    /* What happened while the plan was made. */
    for (uint32_t rank = 0; rank < ranks_count(ranks); rank++) {
        if (ranks_get(ranks, rank)->gone)
            on_gone(dispatch, rank);
        else if (ranks_get(ranks, rank)->ready)
            on_ready(dispatch, rank, ranks_get(ranks, rank)->ready);
    }
    ranks_listen(ranks, on_reply, dispatch);
    while (sched_state(sched) == SCHED_WORKING && !ranks_interruption(ranks) &&
           !recorder_has_failed(parts->recorder))
        ranks_turn(ranks);
    ranks_listen(ranks, NULL, NULL);
    uv_close((uv_handle_t *)&dispatch->ticker, on_closed);

    bool complete = sched_state(sched) == SCHED_DONE && !ranks_interruption(ranks);
    ranks_interrupt(ranks, "the ranks and GPUs that are left cannot run what remains");
    return complete;
}
