#include "runner/coordinator/coordinator.h"

#include "reports/shortcuts/shortcuts.h"
#include "runner/coordinator/list_change.h"
#include "runner/coordinator/state.h"
#include "runner/sched/base/task.h"

static void started_task_free(StartedTask *task)
{
    g_clear_pointer(&task->replaced, g_hash_table_unref);
    g_free(task);
}

static Sched *schedule(SchedInput *input, const Tf__Session *session, const uint64_t *memory_mb)
{
    g_autofree SchedRank *shares = g_new(SchedRank, session->n_ranks);
    g_autoptr(GHashTable) nodes = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < session->n_ranks; i++) {
        const Tf__RankInfo *rank = session->ranks[i];
        if (!g_hash_table_contains(nodes, rank->node))
            g_hash_table_insert(nodes, rank->node, GUINT_TO_POINTER(g_hash_table_size(nodes)));
        shares[i] = (SchedRank){.node = GPOINTER_TO_UINT(g_hash_table_lookup(nodes, rank->node)),
                                .slots = rank->slots,
                                .gpus = (uint32_t)rank->n_gpus,
                                .cpus = rank->cpus,
                                .node_memory_mb = memory_mb[i],
                                .gpu_slots = rank->n_gpu_slots ? rank->gpu_slots : NULL,
                                .node_name = rank->node,
                                .gpu_names = rank->gpus};
    }
    return sched_input_schedule(input, shares, (uint32_t)session->n_ranks);
}

Coordinator *coordinator_new(Run *run, SchedInput *input, const uint64_t *node_memory_mb,
                             bool list_only, CoordinatorOutput output)
{
    const Tf__Session *session = run->sessions->pdata[run->sessions->len - 1];
    Coordinator *coordinator = g_new(Coordinator, 1);
    *coordinator = (Coordinator){
        .run = run,
        .input = input,
        .ranks = session->ranks,
        .out = output,
        .list_only = list_only,
        .sched = schedule(input, session, node_memory_mb),
        .actions = g_array_new(false, false, sizeof(Action)),
        .reviews = g_array_new(false, false, sizeof(Action)),
        .tasks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)started_task_free),
    };
    if (!list_only && !sched_input_settings(input)->no_trials)
        coordinator->trials = trials_new(run, output.record, output.data);
    return coordinator;
}

void coordinator_free(Coordinator *coordinator)
{
    sched_free(coordinator->sched);
    g_clear_pointer(&coordinator->trials, trials_free);
    g_array_unref(coordinator->actions);
    g_array_unref(coordinator->reviews);
    g_hash_table_unref(coordinator->tasks);
    g_free(coordinator);
}

const Sched *coordinator_sched(const Coordinator *coordinator)
{
    return coordinator->sched;
}

void coordinator_set_time(Coordinator *coordinator, int64_t now_ms)
{
    coordinator->now_ms = now_ms;
}

void coordinator_interrupt(Coordinator *coordinator)
{
    coordinator->interrupted = true;
}

static void record(const Coordinator *coordinator, const Tf__Record *record)
{
    coordinator->out.record(record, coordinator->out.data);
}

static void order(const Coordinator *coordinator, uint32_t rank, const Tf__Order *order)
{
    coordinator->out.order(rank, order, coordinator->out.data);
}

void coordinator_announce(Coordinator *coordinator, Tf__Notice__Kind kind, uint32_t rank,
                          const char *gpu, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);

    Tf__Notice notice = TF__NOTICE__INIT;
    notice.kind = kind;
    notice.text = text;
    notice.node = coordinator->ranks[rank]->node;
    notice.gpu = (char *)gpu;
    record(coordinator, RECORD(NOTICE, notice, &notice));
}

/* Actions */

static StartedTask *find_task(const Coordinator *coordinator, uint32_t id)
{
    return g_hash_table_lookup(coordinator->tasks, GUINT_TO_POINTER(id));
}

static bool have_gpu_in_common(const RunTask *one, const RunTask *other)
{
    for (const char *const *gpu = one->gpus; one->rank == other->rank && *gpu; gpu++)
        if (g_strv_contains(other->gpus, *gpu))
            return true;
    return false;
}

static void meet_neighbours(const Coordinator *coordinator, StartedTask *started)
{
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, coordinator->tasks);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        StartedTask *other = value;
        if (other != started && have_gpu_in_common(started->task, other->task))
            started->had_neighbours = other->had_neighbours = true;
    }
}

static Tf__Part *describe_part(const Coordinator *coordinator, const Booking *booking)
{
    const Tf__RankInfo *rank = coordinator->ranks[booking->rank];
    Tf__Part *part = message_new(&tf__part__descriptor);
    part->rank = booking->rank;
    message_set(&part->node, rank->node);
    part->slot = booking->slot;
    for (uint32_t i = 0; i < booking->n_gpus; i++)
        MESSAGE_APPEND(part, gpus, g_strdup(rank->gpus[booking->gpus[i]]));
    part->cpus = booking->cpus;
    part->sharers = booking->sharers;
    return part;
}

/* Returns the Tf__Part of each node of an MPI job. */
static GPtrArray *describe_parts(const Coordinator *coordinator, const Action *action)
{
    GPtrArray *parts = g_ptr_array_new_with_free_func(message_free);
    Booking first = {.rank = action->rank,
                     .slot = action->slot,
                     .cpus = action->cpus,
                     .gpus = (uint32_t *)action->gpus,
                     .n_gpus = action->n_gpus,
                     .sharers = action->sharers};
    g_ptr_array_add(parts, describe_part(coordinator, &first));
    for (const Booking *other = action->others; other; other = other->next)
        g_ptr_array_add(parts, describe_part(coordinator, other));
    return parts;
}

static void start_task(Coordinator *coordinator, const Action *action)
{
    g_autofree char **gpus = g_new(char *, action->n_gpus);
    for (uint32_t i = 0; i < action->n_gpus; i++)
        gpus[i] = coordinator->ranks[action->rank]->gpus[action->gpus[i]];
    const char *hash = coordinator->run->suites[action->suite].hash;
    StartedTask *started = g_new(StartedTask, 1);
    *started = (StartedTask){
        .suite = action->suite, .n_gpus = action->n_gpus, .known_hash = hash ? hash : ""};
    g_hash_table_insert(coordinator->tasks, GUINT_TO_POINTER(action->task), started);

    Tf__Task task = TF__TASK__INIT;
    Tf__Start start = TF__START__INIT;
    Tf__Suite suite = sched_input_suite(coordinator->input, action->suite);
    task.id = start.task = action->task;
    task.slot = start.slot = action->slot;
    task.gpus = start.gpus = gpus;
    task.n_gpus = start.n_gpus = action->n_gpus;
    task.suite = action->suite;
    task.rank = action->rank;
    task.shares_gpu = action->sharers > 0;
    task.started_at_ms = coordinator->now_ms;
    started->hides_gpus = action->n_gpus < coordinator->ranks[action->rank]->n_gpus &&
                          shortcuts_may_hide_gpus(suite.needs);
    if (action->trial) {
        started->trial = trials_get(coordinator->trials, action->suite, action->trial);
        task.purpose = started->trial->purpose;
        start.is_trial = true;
        suite.forgoes |= TF__SHORTCUT__SPLIT | (SHORTCUTS_OF_PROCESS & ~started->trial->shortcuts);
    } else if (action->plain && coordinator->trials) {
        suite.forgoes |= SHORTCUTS_OF_PROCESS;
    }
    g_autoptr(GPtrArray) parts = suite.needs->ranks ? describe_parts(coordinator, action) : NULL;
    if (parts) { /* MPI must find its variables when it is imported. */
        suite.forgoes |= SHORTCUTS_OF_PROCESS;
        start.parts = (Tf__Part **)parts->pdata;
        start.n_parts = parts->len;
    }
    start.suite = &suite;
    start.cpus = action->cpus;
    start.sharers = action->sharers;
    start.known_hash = (char *)started->known_hash;
    record(coordinator, RECORD(TASK, task, &task));
    started->task = coordinator->run->tasks->pdata[coordinator->run->tasks->len - 1];
    if (task.shares_gpu)
        meet_neighbours(coordinator, started);
    order(coordinator, action->rank, ORDER(START, start, &start));
}

static void assign(const Coordinator *coordinator, uint32_t rank, uint32_t task, Range which)
{
    Tf__Range range = TF__RANGE__INIT;
    range.first = which.first;
    range.count = which.count;
    Tf__Tests tests = TF__TESTS__INIT;
    tests.task = task;
    tests.ranges = (Tf__Range *[]){&range};
    tests.n_ranges = 1;
    order(coordinator, rank, ORDER(ASSIGN, assign, &tests));
}

void coordinator_record_attempts(const Coordinator *coordinator, uint32_t suite, Range range,
                                 Tf__Attempt attempt)
{
    uint32_t own_test = attempt.test;
    uint64_t own_us = attempt.duration_us;
    attempt.suite = suite;
    for (uint32_t i = 0; i < MAX(range.count, 1); i++) {
        attempt.test = range.first + i;
        attempt.duration_us = !range.count || attempt.test == own_test ? own_us : 0;
        record(coordinator, RECORD(ATTEMPT, attempt, &attempt));
    }
}

/* A test that skipped for more GPUs may not be collected with them. If that load has it in another
 * form, nothing has gone missing, and the skip stands. */
static void keep_skip(const Coordinator *coordinator, Tf__Attempt *missing)
{
    const StartedTask *task = find_task(coordinator, missing->task);
    if (!task->replaced || !g_hash_table_contains(task->replaced, GUINT_TO_POINTER(missing->test)))
        return;
    const RunTest *test = &coordinator->run->suites[task->suite].tests[missing->test];
    if (test->outcome != TF__OUTCOME__SKIPPED)
        return;
    missing->outcome = TF__OUTCOME__SKIPPED;
    if (list_change_is_stand_in(test->name)) {
        missing->message = "a later load of the suite did not skip";
    } else {
        missing->message = (char *)test->decisive->message;
        missing->gpus_wanted = test->decisive->gpus_wanted;
    }
}

/* The worker does not know of these. */
static void add_shortcuts_of_gpus(const StartedTask *task, Tf__Attempt *attempt)
{
    if (task->hides_gpus)
        attempt->shortcuts |= TF__SHORTCUT__FEWER_GPUS;
    if (task->task->shares_gpu)
        attempt->shortcuts |= TF__SHORTCUT__SHARED_GPU;
    attempt->had_neighbours =
        task->had_neighbours && outcome_fails(attempt->outcome, attempt->strict);
}

static void record_result(const Coordinator *coordinator, const Action *action, Tf__Attempt attempt)
{
    attempt.final = action->final;
    if (attempt.phase == TF__PHASE__TEST && attempt.outcome == TF__OUTCOME__NOT_RUN)
        keep_skip(coordinator, &attempt);
    else
        add_shortcuts_of_gpus(find_task(coordinator, action->task), &attempt);
    coordinator_record_attempts(coordinator, action->suite, action->range, attempt);
}

void coordinator_record_not_run(const Coordinator *coordinator, uint32_t suite, Range range,
                                const char *reason)
{
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.phase = range.count ? TF__PHASE__TEST : TF__PHASE__LOAD;
    attempt.outcome = TF__OUTCOME__NOT_RUN;
    attempt.final = true;
    attempt.message = (char *)reason;
    coordinator_record_attempts(coordinator, suite, range, attempt);
}

static void abandon(const Coordinator *coordinator, const Action *action)
{
    coordinator_record_not_run(coordinator, action->suite, action->range, action->reason);

    /* A suite's tests may be abandoned in several ranges, one after the other. */
    bool follows = action != (Action *)coordinator->actions->data &&
                   action[-1].kind == ACTION_ABANDON && action[-1].suite == action->suite;
    if (follows || !coordinator->out.say)
        return;
    g_autofree char *text = g_strdup_printf(
        "%s is given up: %s", coordinator->run->suites[action->suite].name, action->reason);
    coordinator->out.say(text, coordinator->out.data);
}

static void drain(Coordinator *coordinator, const Action *action)
{
    const Tf__RankInfo *rank = coordinator->ranks[action->rank];
    const char *gpu = action->n_gpus ? rank->gpus[action->gpus[0]] : "";
    coordinator_announce(coordinator, TF__NOTICE__KIND__DRAINED, action->rank, gpu,
                         "%s%s%snode %s gets no more work: %s", *gpu ? "GPU " : "", gpu,
                         *gpu ? " of " : "", rank->node, action->reason);
}

static void act(Coordinator *coordinator, const Action *action, const Event *cause)
{
    switch (action->kind) {
    case ACTION_START:
        start_task(coordinator, action);
        break;
    case ACTION_ASSIGN:
        assign(coordinator, action->rank, action->task, action->range);
        break;
    case ACTION_RECALL:
        order(coordinator, action->rank, ORDER(RECALL, recall, action->task));
        break;
    case ACTION_FINISH:
        order(coordinator, action->rank, ORDER(FINISH, finish, action->task));
        break;
    case ACTION_CANCEL:
        order(coordinator, action->rank, ORDER(CANCEL, cancel, action->task));
        break;
    case ACTION_RECORD:
        record_result(coordinator, action, *cause->result.attempt);
        break;
    case ACTION_ABANDON:
        abandon(coordinator, action);
        break;
    case ACTION_DRAIN:
        drain(coordinator, action);
        break;
    case ACTION_REVIEW:
        g_array_append_vals(coordinator->reviews, action, 1);
        break;
    }
}

void coordinator_step_once(Coordinator *coordinator, Event event)
{
    event.now_ms = coordinator->now_ms;
    g_array_set_size(coordinator->actions, 0);
    sched_step(coordinator->sched, &event, coordinator->actions);
    if (coordinator->out.watch)
        coordinator->out.watch(&event, coordinator->actions, coordinator->out.data);
    for (guint i = 0; i < coordinator->actions->len; i++) {
        const Action *action = &g_array_index(coordinator->actions, Action, i);
        if (!coordinator->interrupted || action->kind == ACTION_RECORD)
            act(coordinator, action, &event);
    }
}

static gboolean is_on_rank(void *id G_GNUC_UNUSED, void *task, void *rank)
{
    return ((StartedTask *)task)->task->rank == GPOINTER_TO_UINT(rank);
}

void coordinator_step(Coordinator *coordinator, Event event)
{
    if (event.kind == EVENT_RANK_LOST)
        g_hash_table_foreach_remove(coordinator->tasks, is_on_rank, GUINT_TO_POINTER(event.rank));
    coordinator_step_once(coordinator, event);
    /* An answer may bring further reviews. */
    for (guint i = 0; i < coordinator->reviews->len; i++)
        coordinator_answer_review(coordinator, g_array_index(coordinator->reviews, Action, i));
    g_array_set_size(coordinator->reviews, 0);
}

/* Replies */

/* A suite gets one such notice in a run, however many sessions that has. */
static void announce_change(Coordinator *coordinator, uint32_t rank, const RunSuite *suite,
                            const ListChange *change)
{
    g_autofree char *start =
        g_strdup_printf("two loads of %s collected different tests: ", suite->name);
    for (guint i = 0; i < coordinator->run->notices->len; i++) {
        const Tf__Notice *notice = coordinator->run->notices->pdata[i];
        if (g_str_has_prefix(notice->text, start))
            return;
    }
    coordinator_announce(coordinator, TF__NOTICE__KIND__LISTS_DIFFER, rank, "", "%s%s", start,
                         change->summary);
}

/* Returns whether the task can share the suite with the others all the same. */
static bool take_other_list(Coordinator *coordinator, uint32_t rank, StartedTask *task,
                            const Tf__TestList *list)
{
    const RunSuite *suite = &coordinator->run->suites[task->suite];
    g_auto(ListChange) change = list_change_find(coordinator->run, suite, list);
    if (change.summary)
        announce_change(coordinator, rank, suite, &change);
    change.more->suite = task->suite;
    change.more->gpus = task->n_gpus;
    /* A sample that has left tests out is full, so the new ones are not selected. */
    if (change.more->n_names && !suite->unsampled)
        record(coordinator, RECORD(MORE_TESTS, more_tests, change.more));
    g_clear_pointer(&task->replaced, g_hash_table_unref);
    task->replaced = g_steal_pointer(&change.replaced);
    return change.is_harmless;
}

static void send_names(const Coordinator *coordinator, uint32_t rank, uint32_t task,
                       const RunSuite *suite)
{
    Tf__Rename *rename = list_change_rename(suite);
    rename->task = task;
    order(coordinator, rank, ORDER(RENAME, rename, rename));
    message_free(rename);
}

/* Whatever else a trial's load may collect is no concern of the run's. */
static void begin_trial(const Coordinator *coordinator, uint32_t rank, StartedTask *task,
                        const Tf__Loaded *loaded)
{
    if (task->task->loaded)
        return;
    const RunSuite *suite = &coordinator->run->suites[task->suite];
    uint32_t id = task->task->id;
    record(coordinator, RECORD(TASK_LOADED, task_loaded, loaded->load));
    if (!suite->spec->one_test && !g_str_equal(suite->hash, loaded->list->hash))
        send_names(coordinator, rank, id, suite);
    for (guint i = 0; i < task->trial->ranges->len; i++)
        assign(coordinator, rank, id, g_array_index(task->trial->ranges, Range, i));
    order(coordinator, rank, ORDER(FINISH, finish, id));
}

static void take_loaded(Coordinator *coordinator, uint32_t rank, const Tf__Loaded *loaded)
{
    uint32_t id = loaded->load->task;
    if (!sched_task_is_live(coordinator->sched, id))
        return;
    StartedTask *task = find_task(coordinator, id);
    if (task->trial) {
        if (!coordinator->interrupted)
            begin_trial(coordinator, rank, task, loaded);
        return;
    }
    const RunSuite *suite = &coordinator->run->suites[task->suite];
    Event event = {.kind = EVENT_LOADED, .task = id, .loaded.load_us = loaded->load->load_us};
    /* The scheduler also waits for the list when it has reopened an empty suite. */
    bool brings_list = suite->n_listed == 0 && !coordinator->list_only;
    /* A suite of one test has that test, however the worker spells its name. */
    bool is_planned = suite->hash && suite->spec->one_test;

    if (!suite->hash) {
        Tf__TestList list = *loaded->list;
        list.suite = task->suite;
        record(coordinator, RECORD(TEST_LIST, test_list, &list));
    } else if (!is_planned && !g_str_equal(loaded->list->hash, suite->hash) &&
               !g_str_equal(loaded->list->hash, task->known_hash)) {
        event.loaded.same_list = take_other_list(coordinator, rank, task, loaded->list);
    }
    record(coordinator, RECORD(TASK_LOADED, task_loaded, loaded->load));

    if (brings_list)
        event.loaded.list = sched_input_list(coordinator->input, task->suite);
    if (is_planned || g_strcmp0(suite->hash, loaded->list->hash) == 0)
        event.loaded.same_list = true;
    else
        send_names(coordinator, rank, id, suite);
    coordinator_step(coordinator, event);
}

static void take_result(Coordinator *coordinator, const Tf__Result *result)
{
    const StartedTask *task = find_task(coordinator, result->attempt->task);
    if (task && task->trial) {
        if (sched_task_is_live(coordinator->sched, result->attempt->task))
            trials_take_result(coordinator->trials, task->suite, task->trial, result);
        return;
    }
    Event event = {
        .kind = EVENT_RESULT, .task = result->attempt->task, .result.attempt = result->attempt};
    if (result->covers)
        event.result.covers = (Range){result->covers->first, result->covers->count};
    coordinator_step(coordinator, event);
}

static void take_returned(Coordinator *coordinator, const Tf__Tests *tests)
{
    g_autofree Range *ranges = g_new(Range, tests->n_ranges);
    for (size_t i = 0; i < tests->n_ranges; i++)
        ranges[i] = (Range){tests->ranges[i]->first, tests->ranges[i]->count};
    coordinator_step(coordinator, (Event){.kind = EVENT_RETURNED,
                                          .task = tests->task,
                                          .returned = {ranges, (uint32_t)tests->n_ranges}});
}

static void take_ended(Coordinator *coordinator, Tf__TaskEnded ended)
{
    if (!sched_task_is_live(coordinator->sched, ended.task))
        return;
    ended.ended_at_ms = coordinator->now_ms;
    record(coordinator, RECORD(TASK_ENDED, task_ended, &ended));
    if (coordinator->trials)
        trials_note_task(coordinator->trials, find_task(coordinator, ended.task)->task);
    g_hash_table_remove(coordinator->tasks, GUINT_TO_POINTER(ended.task));
    coordinator_step(
        coordinator,
        (Event){.kind = EVENT_ENDED, .task = ended.task, .ended.peak_mb = ended.peak_bytes >> 20});
}

static void take_memory(Coordinator *coordinator, uint32_t rank, bool is_short)
{
    if (is_short && !coordinator->told_of_memory && coordinator->out.say) {
        g_autofree char *text =
            g_strdup_printf("%s is short of memory, and gets less work while it is",
                            coordinator->ranks[rank]->node);
        coordinator->out.say(text, coordinator->out.data);
        coordinator->told_of_memory = true;
    }
    coordinator_step(coordinator,
                     (Event){.kind = EVENT_MEMORY, .rank = rank, .memory.is_short = is_short});
}

void coordinator_take_reply(Coordinator *coordinator, uint32_t rank, const Tf__Reply *reply)
{
    if (reply->kind_case == TF__REPLY__KIND_RESULT)
        take_result(coordinator, reply->result);
    else if (reply->kind_case == TF__REPLY__KIND_LOADED)
        take_loaded(coordinator, rank, reply->loaded);
    else if (reply->kind_case == TF__REPLY__KIND_RETURNED)
        take_returned(coordinator, reply->returned);
    else if (reply->kind_case == TF__REPLY__KIND_ENDED)
        take_ended(coordinator, *reply->ended);
    else if (reply->kind_case == TF__REPLY__KIND_SHORT_OF_MEMORY)
        take_memory(coordinator, rank, reply->short_of_memory);
    else if (reply->kind_case == TF__REPLY__KIND_NOTICE)
        coordinator_announce(coordinator, TF__NOTICE__KIND__OTHER, rank, "", "%s", reply->notice);
}
