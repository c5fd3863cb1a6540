#include "runner/forecast/virtual.h"

#include "reports/shortcuts/shortcuts.h"
#include "worker/task/shortcuts.h"

/* Every load of a suite collects the same list. */
#define LIST_HASH "virtual"

typedef enum { DOING_NOTHING, DOING_LOAD, DOING_TEST, DOING_EXIT } Activity;

typedef struct {
    GQueue processes; /* Of ActedProcess. */
    uint32_t cpus;    /* How many they ask for. */
    uint32_t *on_gpu; /* For each GPU: how many of them are in a test. */
} ActedNode;

typedef struct {
    const RunTask *task;
    const Tf__Suite *spec;
    const WorkloadSuite *suite;
    ActedNode *node;
    GList link;   /* In the node's `processes`. */
    GArray *gpus; /* Of uint32_t. */
    Shortcuts *shortcuts;
    GQueue ranges; /* Of Tf__Range: the tests that it has not begun. */
    bool finishing, cancelled;

    Activity activity;
    int64_t began_us, ends_us;
    double slowdown;
    GSequenceIter *due; /* Its place in `future`, unless it does nothing. */
    uint32_t test;
    const RunAttempt *like;
} ActedProcess;

struct VirtualWorkers {
    const Workload *workload;
    const Allocation *allocation;
    int64_t now_us;
    ActedNode *nodes;
    uint32_t **executions;   /* For each test of each suite that has begun, as Occasion.earlier. */
    GHashTable *processes;   /* By the id of their task. */
    GSequence *future;       /* Of ActedProcess, by the end of their activity. */
    GQueue replies, senders; /* Of Tf__Reply, and the rank of each. */
};

static void process_release(ActedProcess *process)
{
    g_queue_unlink(&process->node->processes, &process->link);
    while (process->ranges.length)
        message_free(g_queue_pop_head(&process->ranges));
    shortcuts_free(process->shortcuts);
    g_array_unref(process->gpus);
    g_free(process);
}

VirtualWorkers *virtual_new(const Workload *workload, const Allocation *allocation)
{
    VirtualWorkers *workers = g_new(VirtualWorkers, 1);
    *workers = (VirtualWorkers){
        .workload = workload,
        .allocation = allocation,
        .now_us = workload->start_us,
        .nodes = g_new0(ActedNode, allocation->nodes),
        .executions = g_new0(uint32_t *, workload->run->n_suites),
        .processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)process_release),
        .future = g_sequence_new(NULL),
    };
    for (uint32_t i = 0; i < allocation->nodes; i++)
        workers->nodes[i].on_gpu = g_new0(uint32_t, allocation->gpus);
    return workers;
}

void virtual_free(VirtualWorkers *workers)
{
    g_sequence_free(workers->future);
    g_hash_table_unref(workers->processes);
    while (workers->replies.length)
        message_free(g_queue_pop_head(&workers->replies));
    g_queue_clear(&workers->senders);
    for (uint32_t i = 0; i < workers->workload->run->n_suites; i++)
        g_free(workers->executions[i]);
    for (uint32_t i = 0; i < workers->allocation->nodes; i++)
        g_free(workers->nodes[i].on_gpu);
    g_free(workers->executions);
    g_free(workers->nodes);
    g_free(workers);
}

int64_t virtual_now_us(const VirtualWorkers *workers)
{
    return workers->now_us;
}

/* Time */

static int compare_ends(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const ActedProcess *a = left, *b = right;
    if (a->ends_us != b->ends_us)
        return a->ends_us < b->ends_us ? -1 : 1;
    return (a->task->id > b->task->id) - (a->task->id < b->task->id);
}

static void count_demand(const ActedProcess *process, uint32_t sign)
{
    if (process->activity == DOING_LOAD || process->activity == DOING_TEST)
        process->node->cpus += sign * MAX(process->gpus->len, 1);
    for (guint i = 0; process->activity == DOING_TEST && i < process->gpus->len; i++)
        process->node->on_gpu[g_array_index(process->gpus, uint32_t, i)] += sign;
}

static double slowdown_of(const Allocation *allocation, const ActedProcess *process)
{
    double slowdown = MAX((double)process->node->cpus / allocation->cpus, 1);
    for (guint i = 0; process->activity == DOING_TEST && i < process->gpus->len; i++) {
        uint32_t tests = process->node->on_gpu[g_array_index(process->gpus, uint32_t, i)];
        slowdown = MAX(slowdown, tests * allocation->gpu_busy);
    }
    return slowdown;
}

static void adjust_speeds(const VirtualWorkers *workers, const ActedNode *node)
{
    for (const GList *link = node->processes.head; link; link = link->next) {
        ActedProcess *process = link->data;
        double slowdown = slowdown_of(workers->allocation, process);
        if (process->due && slowdown != process->slowdown) {
            double left_us = (double)(process->ends_us - workers->now_us) / process->slowdown;
            process->ends_us = workers->now_us + (int64_t)(left_us * slowdown + 0.5);
            g_sequence_sort_changed(process->due, compare_ends, NULL);
        }
        process->slowdown = slowdown;
    }
}

/* Ends the process's activity, and begins one that takes `us` on an idle node. */
static void begin(VirtualWorkers *workers, ActedProcess *process, Activity activity, int64_t us)
{
    g_clear_pointer(&process->due, g_sequence_remove);
    if (activity != process->activity) {
        count_demand(process, (uint32_t)-1);
        process->activity = activity;
        count_demand(process, 1);
        if (workers->allocation->gpu_busy > 0)
            adjust_speeds(workers, process->node);
    }
    if (activity == DOING_NOTHING)
        return;
    process->began_us = workers->now_us;
    process->ends_us = workers->now_us + (int64_t)((double)us * process->slowdown) + 1;
    process->due = g_sequence_insert_sorted(workers->future, process, compare_ends, NULL);
}

/* Replies */

static void reply(VirtualWorkers *workers, const ActedProcess *process, const Tf__Reply *reply)
{
    g_queue_push_tail(&workers->replies, message_copy(reply));
    g_queue_push_tail(&workers->senders, GUINT_TO_POINTER(process->task->rank));
}

static void send_result(VirtualWorkers *workers, const ActedProcess *process, Tf__Attempt attempt,
                        const RunAttempt *like)
{
    attempt.task = process->task->id;
    attempt.outcome = like ? like->outcome : TF__OUTCOME__PASSED;
    attempt.offset_us =
        (uint64_t)(workers->now_us - process->task->started_at_us) - attempt.duration_us;
    if (like) {
        attempt.message = (char *)(*like->gist ? like->gist : like->message);
        attempt.strict = like->strict;
        attempt.gpus_wanted = like->gpus_wanted;
        attempt.lacked_memory = like->lacked_memory && process->task->shares_gpu;
        attempt.late_skip = like->late_skip;
        attempt.shared_teardown = like->shared_teardown;
    }
    Tf__Result result = TF__RESULT__INIT;
    result.attempt = &attempt;
    reply(workers, process, REPLY(RESULT, result, &result));
}

static void fill_list(const Run *run, const WorkloadSuite *suite, const Tf__Suite *spec,
                      Tf__TestList *list)
{
    const RunSuite *recorded = suite->recorded;
    for (uint32_t i = 0; i < suite->n_tests; i++)
        MESSAGE_APPEND(list, names,
                       i < recorded->n_listed ? g_strdup(recorded->tests[i].name)
                                              : g_strdup_printf("(test %u)", i + 1));
    for (uint32_t i = 0; i < recorded->n_listed; i++)
        MESSAGE_APPEND(list, gpus_up_to, recorded->tests[i].gpus_up_to);
    for (guint i = 0; recorded->alone && i < recorded->alone->len; i++)
        MESSAGE_APPEND(list, alone, g_array_index(recorded->alone, uint32_t, i));
    for (size_t i = 0; i < spec->n_alone_tests; i++) {
        const RunTest *test = run_find_test(run, recorded, spec->alone_tests[i]);
        if (test && test < recorded->tests + recorded->n_listed)
            MESSAGE_APPEND(list, alone, (uint32_t)(test - recorded->tests));
    }
}

static void send_loaded(VirtualWorkers *workers, const ActedProcess *process)
{
    Tf__TaskLoaded load = TF__TASK_LOADED__INIT;
    load.task = process->task->id;
    load.load_us = (uint64_t)(workers->now_us - process->began_us);
    load.preloaded = (shortcuts_common(process->shortcuts) & TF__SHORTCUT__TEMPLATE) != 0;
    Tf__Loaded loaded = TF__LOADED__INIT;
    loaded.load = &load;
    loaded.list = message_new(&tf__test_list__descriptor);
    message_set(&loaded.list->hash, LIST_HASH);
    uint32_t **executions = &workers->executions[process->task->suite];
    if (!*executions) { /* The coordinator needs the names once. */
        *executions = g_new0(uint32_t, process->suite->n_tests + 1);
        fill_list(workers->workload->run, process->suite, process->spec, loaded.list);
    }
    reply(workers, process, REPLY(LOADED, loaded, &loaded));
    message_free(loaded.list);
}

/* Activities */

static void begin_test(VirtualWorkers *workers, ActedProcess *process)
{
    Tf__Range *range = g_queue_peek_head(&process->ranges);
    process->test = range->first++;
    if (--range->count == 0)
        message_free(g_queue_pop_head(&process->ranges));

    Tf__Purpose purpose = process->task->purpose;
    uint32_t *earlier = &workers->executions[process->task->suite][process->test];
    Execution execution =
        workload_execute(process->suite, (Occasion){process->test, *earlier, process->gpus->len,
                                                    process->task->shares_gpu, purpose});
    process->like = execution.like;
    *earlier += purpose == TF__PURPOSE__WORK && !workload_lacked_means(execution.like);
    begin(workers, process, DOING_TEST, process->suite->between_us + execution.us);
}

static void go_on(VirtualWorkers *workers, ActedProcess *process)
{
    if (process->ranges.length)
        begin_test(workers, process);
    else if (process->finishing)
        begin(workers, process, DOING_EXIT, process->suite->exit_us);
    else
        begin(workers, process, DOING_NOTHING, 0);
}

static void end_load(VirtualWorkers *workers, ActedProcess *process)
{
    if (!process->suite->bad_load) {
        send_loaded(workers, process);
        go_on(workers, process);
        return;
    }
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.phase = TF__PHASE__LOAD;
    attempt.duration_us = (uint64_t)(workers->now_us - process->began_us);
    send_result(workers, process, attempt, process->suite->bad_load);
    begin(workers, process, DOING_EXIT, 0);
}

static void end_test(VirtualWorkers *workers, ActedProcess *process)
{
    const RunAttempt *like = process->like;
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.test = process->test;
    attempt.duration_us =
        (uint64_t)MAX(workers->now_us - process->began_us - process->suite->between_us, 0);
    attempt.shortcuts = shortcuts_end_test(process->shortcuts, process->test,
                                           like && outcome_fails(like->outcome, like->strict));
    send_result(workers, process, attempt, like);
    /* A crash that took no time was that of a fixture, which an earlier test has paid for. */
    if (like && like->duration_us > 0 &&
        (like->outcome == TF__OUTCOME__CRASHED || like->outcome == TF__OUTCOME__TIMED_OUT))
        begin(workers, process, DOING_EXIT, process->suite->exit_us);
    else
        go_on(workers, process);
}

static void end_process(VirtualWorkers *workers, ActedProcess *process)
{
    Tf__TaskEnded ended = TF__TASK_ENDED__INIT;
    ended.task = process->task->id;
    ended.peak_bytes = process->suite->recorded->peak_bytes;
    ended.cut_short = process->cancelled;
    reply(workers, process, REPLY(ENDED, ended, &ended));
    begin(workers, process, DOING_NOTHING, 0);
    g_hash_table_remove(workers->processes, GUINT_TO_POINTER(ended.task));
}

Tf__Reply *virtual_next(VirtualWorkers *workers, int64_t until_us, uint32_t *rank)
{
    while (!workers->replies.length) {
        GSequenceIter *first = g_sequence_get_begin_iter(workers->future);
        ActedProcess *process = g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
        if (!process || process->ends_us > until_us) {
            workers->now_us = until_us;
            return NULL;
        }
        workers->now_us = process->ends_us;
        if (process->activity == DOING_LOAD)
            end_load(workers, process);
        else if (process->activity == DOING_TEST)
            end_test(workers, process);
        else
            end_process(workers, process);
    }
    *rank = GPOINTER_TO_UINT(g_queue_pop_head(&workers->senders));
    return g_queue_pop_head(&workers->replies);
}

/* Orders */

static bool leaves_none_out(uint32_t index G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    return false;
}

void virtual_start(VirtualWorkers *workers, const Tf__Suite *spec, const RunTask *task,
                   const Tf__Start *start)
{
    const WorkloadSuite *suite = &workers->workload->suites[task->suite];
    ActedProcess *process = g_new(ActedProcess, 1);
    *process = (ActedProcess){.task = task,
                              .spec = spec,
                              .suite = suite,
                              .node = &workers->nodes[task->rank],
                              .link.data = process,
                              .gpus = g_array_new(false, false, sizeof(uint32_t)),
                              .shortcuts = shortcuts_new(start->suite, leaves_none_out, NULL),
                              .slowdown = 1};
    for (size_t i = 0; i < start->n_gpus; i++)
        g_array_append_vals(process->gpus,
                            &(uint32_t){(uint32_t)g_ascii_strtoull(start->gpus[i], NULL, 10)}, 1);
    shortcuts_start_process(process->shortcuts);
    shortcuts_set_common(process->shortcuts, suite->shortcuts & ~start->suite->forgoes);
    g_queue_push_tail_link(&process->node->processes, &process->link);
    g_hash_table_insert(workers->processes, GUINT_TO_POINTER(task->id), process);
    bool is_plain = suite->shortcuts & start->suite->forgoes & TF__SHORTCUT__TEMPLATE;
    begin(workers, process, DOING_LOAD, is_plain ? suite->plain_load_us : suite->load_us);
}

static void give_back(VirtualWorkers *workers, ActedProcess *process)
{
    Tf__Tests *returned = message_new(&tf__tests__descriptor);
    returned->task = process->task->id;
    while (process->ranges.length)
        MESSAGE_APPEND(returned, ranges, g_queue_pop_head(&process->ranges));
    reply(workers, process, REPLY(RETURNED, returned, returned));
    message_free(returned);
}

static uint32_t task_of(const Tf__Order *order)
{
    switch ((int)order->kind_case) {
    case TF__ORDER__KIND_ASSIGN:
        return order->assign->task;
    case TF__ORDER__KIND_RECALL:
        return order->recall;
    case TF__ORDER__KIND_FINISH:
        return order->finish;
    case TF__ORDER__KIND_CANCEL:
        return order->cancel;
    default:
        return 0;
    }
}

void virtual_order(VirtualWorkers *workers, const Tf__Order *order)
{
    ActedProcess *process =
        g_hash_table_lookup(workers->processes, GUINT_TO_POINTER(task_of(order)));
    if (!process || process->activity == DOING_EXIT)
        return;
    for (size_t i = 0; order->kind_case == TF__ORDER__KIND_ASSIGN && i < order->assign->n_ranges;
         i++)
        if (order->assign->ranges[i]->count)
            g_queue_push_tail(&process->ranges, message_copy(order->assign->ranges[i]));
    if (order->kind_case == TF__ORDER__KIND_RECALL)
        give_back(workers, process);
    process->finishing |= order->kind_case == TF__ORDER__KIND_FINISH;
    process->cancelled = order->kind_case == TF__ORDER__KIND_CANCEL;
    if (process->cancelled)
        begin(workers, process, DOING_EXIT, 0);
    else if (process->activity == DOING_NOTHING)
        go_on(workers, process);
}
