#include "tests/sim/workers.h"

#include "tests/sim/behaviour.h"

#include <string.h>

enum {
    BAD_TEST_US = 100, /* How fast a bad node or GPU fails a test. */
    FIXTURE_TESTS = 5,
};

#define NO_TEST UINT32_MAX

typedef enum { TO_COORDINATOR, TO_WORKER, TO_PROCESS } Destination;

/* Something that will happen: a message arrives, or a process ends its load or its test. */
typedef struct {
    uint64_t at_us, serial;
    Destination to;
    Arrival arrival;
    Tf__Order *order;
    uint32_t task;
} Happening;

/* The worker's side of a task. */
typedef struct {
    Tf__Start *start;
    uint32_t rank, suite;
    bool bad, loaded, busy, finishing;
    bool *collected; /* For each test of the suite. */
    GArray *tests;   /* For each index of the run's list: its test, or NO_TEST. */
    uint32_t index;
    VirtualProcess process;
    uint64_t idle_since_us; /* 0 before its first test. */
    GQueue queue;           /* Of indices. */
} VirtualTask;

typedef struct {
    uint32_t loads;
    bool *ran; /* For each test: whether it has been executed in this run. */
} SuiteMemory;

struct Workers {
    const Scenario *scenario;
    GRand *rand;
    SuiteMemory *suites;
    WorkerTimes times;

    const Tf__Settings *settings;
    GSequence *future;
    GHashTable *tasks;
    uint64_t *up_us, *down_us; /* For each rank: when the latest message will arrive. */
    uint64_t serial;
};

static void happening_free(Happening *happening)
{
    message_free(happening->arrival.reply);
    message_free(happening->order);
    g_free(happening);
}

static void virtual_task_free(VirtualTask *task)
{
    message_free(task->start);
    behaviour_end_process(&task->process);
    g_free(task->collected);
    g_array_unref(task->tests);
    g_queue_clear(&task->queue);
    g_free(task);
}

Workers *workers_new(const Scenario *scenario, GRand *rand)
{
    Workers *workers = g_new(Workers, 1);
    *workers = (Workers){
        .scenario = scenario,
        .rand = rand,
        .suites = g_new0(SuiteMemory, scenario->suites->len),
        .future = g_sequence_new((GDestroyNotify)happening_free),
        .tasks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)virtual_task_free),
        .up_us = g_new0(uint64_t, scenario->ranks->len),
        .down_us = g_new0(uint64_t, scenario->ranks->len),
    };
    return workers;
}

void workers_free(Workers *workers)
{
    for (uint32_t i = 0; i < workers->scenario->suites->len; i++)
        g_free(workers->suites[i].ran);
    g_free(workers->suites);
    g_sequence_free(workers->future);
    g_hash_table_unref(workers->tasks);
    g_free(workers->up_us);
    g_free(workers->down_us);
    g_free(workers);
}

WorkerTimes workers_times(const Workers *workers)
{
    return workers->times;
}

/* The clock and the links */

static int compare_happenings(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    const Happening *x = a, *y = b;
    if (x->at_us != y->at_us)
        return x->at_us < y->at_us ? -1 : 1;
    return x->serial < y->serial ? -1 : 1;
}

static Happening *schedule(Workers *workers, Destination to, uint64_t at_us)
{
    Happening *happening = g_new(Happening, 1);
    *happening = (Happening){.at_us = at_us, .serial = workers->serial++, .to = to};
    g_sequence_insert_sorted(workers->future, happening, compare_happenings, NULL);
    return happening;
}

/* Messages on one link keep their order. */
static Happening *transmit(Workers *workers, Destination to, uint32_t rank, uint64_t after_us)
{
    const Scenario *scenario = workers->scenario;
    uint64_t *latest_us = to == TO_COORDINATOR ? &workers->up_us[rank] : &workers->down_us[rank];
    uint64_t delay_us = (uint64_t)g_rand_double_range(workers->rand, scenario->least_delay_us,
                                                      scenario->most_delay_us);
    *latest_us = MAX(*latest_us, workers->times.now_us + delay_us);
    Happening *happening = schedule(workers, to, *latest_us + after_us);
    happening->arrival.rank = rank;
    return happening;
}

void workers_order(Workers *workers, uint32_t rank, const Tf__Order *order)
{
    transmit(workers, TO_WORKER, rank, 0)->order = message_copy(order);
}

void workers_post(Workers *workers, uint64_t delay_us, Arrival arrival)
{
    schedule(workers, TO_COORDINATOR, workers->times.now_us + delay_us)->arrival = arrival;
}

void workers_begin_run(Workers *workers)
{
    for (uint32_t i = 0; i < workers->scenario->suites->len; i++) {
        g_free(workers->suites[i].ran);
        workers->suites[i] =
            (SuiteMemory){.ran = g_new0(bool, scenario_suite(workers->scenario, i)->count)};
    }
}

void workers_begin_session(Workers *workers, const Tf__Settings *settings)
{
    workers->settings = settings;
    g_sequence_remove_range(g_sequence_get_begin_iter(workers->future),
                            g_sequence_get_end_iter(workers->future));
    g_hash_table_remove_all(workers->tasks);
    for (uint32_t rank = 0; rank < workers->scenario->ranks->len; rank++)
        transmit(workers, TO_COORDINATOR, rank, 0)->arrival.event =
            (Event){.kind = EVENT_RANK_READY, .rank = rank};
}

/* Replies */

static const SimSuite *suite_of(const Workers *workers, const VirtualTask *task)
{
    return scenario_suite(workers->scenario, task->suite);
}

static uint32_t test_at(const VirtualTask *task, uint32_t index)
{
    return index < task->tests->len ? g_array_index(task->tests, uint32_t, index) : NO_TEST;
}

static Arrival *reply(Workers *workers, const VirtualTask *task, const Tf__Reply *reply)
{
    uint64_t after_us = reply->kind_case == TF__REPLY__KIND_ENDED ? workers->scenario->exit_us : 0;
    Arrival *arrival = &transmit(workers, TO_COORDINATOR, task->rank, after_us)->arrival;
    arrival->reply = message_copy(reply);
    arrival->suite = task->suite;
    return arrival;
}

static void report(Workers *workers, const VirtualTask *task, Tf__Attempt attempt, uint32_t covered)
{
    Tf__Range covers = TF__RANGE__INIT;
    covers.first = attempt.test;
    covers.count = covered;
    attempt.task = task->start->task;
    Tf__Result result = TF__RESULT__INIT;
    result.attempt = &attempt;
    result.covers = &covers;
    do
        reply(workers, task, REPLY(RESULT, result, &result))->test = test_at(task, attempt.test);
    while (workers->scenario->jumbled && sim_chance(workers->rand, 0.05));
}

static void report_fault(Workers *workers, const VirtualTask *task, Tf__Phase phase)
{
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.phase = phase;
    attempt.outcome = TF__OUTCOME__CRASHED;
    attempt.message = "the process died outside a test";
    report(workers, task, attempt, 0);
}

static void report_missing(Workers *workers, const VirtualTask *task, uint32_t index)
{
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.test = index;
    report(workers, task, attempt, 0);
}

static void end_task(Workers *workers, VirtualTask *task, bool cut_short)
{
    Tf__TaskEnded ended = TF__TASK_ENDED__INIT;
    ended.task = task->start->task;
    ended.cut_short = cut_short;
    if (workers->scenario->jumbled) {
        report_missing(workers, task, UINT32_MAX);
        reply(workers, task, REPLY(ENDED, ended, &ended));
    }
    reply(workers, task, REPLY(ENDED, ended, &ended));
    g_hash_table_remove(workers->tasks, GUINT_TO_POINTER(ended.task));
}

/* Processes */

static void work_for(Workers *workers, VirtualTask *task, uint64_t us)
{
    task->busy = true;
    schedule(workers, TO_PROCESS, workers->times.now_us + us)->task = task->start->task;
}

static uint64_t duration_us(const Workers *workers, const VirtualTask *task)
{
    return task->bad ? BAD_TEST_US
                     : suite_of(workers, task)->duration_us[test_at(task, task->index)];
}

static void go_on(Workers *workers, VirtualTask *task)
{
    if (task->busy)
        return;
    if (task->queue.length) {
        if (task->idle_since_us)
            workers->times.starved_us += workers->times.now_us - task->idle_since_us;
        task->index = GPOINTER_TO_UINT(g_queue_pop_head(&task->queue));
        work_for(workers, task, duration_us(workers, task));
    } else if (task->finishing) {
        bool cut_short = sim_chance(workers->rand, suite_of(workers, task)->cut_at_exit);
        if (!cut_short && sim_chance(workers->rand, suite_of(workers, task)->exit_fails))
            report_fault(workers, task, TF__PHASE__EXIT);
        end_task(workers, task, cut_short);
    }
}

static void use_names(VirtualTask *task, char *const *names, size_t count)
{
    g_array_set_size(task->tests, 0);
    for (size_t i = 0; i < count; i++) {
        uint32_t test = sim_number(names[i]);
        g_array_append_vals(task->tests, &(uint32_t){task->collected[test] ? test : NO_TEST}, 1);
    }
}

static bool is_selected(const Tf__Settings *settings, uint32_t test)
{
    size_t count = settings->n_framework_args;
    return !count || strstr(sim_name('t', test).text, settings->framework_args[count - 1]);
}

/* Only a load that is told of a list lacks tests, so the run's list has the scenario's order. */
static void collect(Workers *workers, VirtualTask *task)
{
    const SimSuite *suite = suite_of(workers, task);
    bool is_first = workers->suites[task->suite].loads++ == 0;
    bool has_late = suite->late_for_gpus ? task->start->n_gpus >= SIM_GPUS_WANTED : !is_first;
    bool differs = *task->start->known_hash && sim_chance(workers->rand, suite->list_differs);
    task->collected = g_new(bool, suite->count);
    for (uint32_t test = 0; test < suite->count; test++) {
        bool is_late = test >= suite->count - suite->n_late;
        bool lacks = is_late ? !has_late : differs && sim_chance(workers->rand, 0.1);
        task->collected[test] = !lacks && is_selected(workers->settings, test);
        if (task->collected[test])
            g_array_append_val(task->tests, test);
    }
    if (task->start->suite->n_only)
        use_names(task, task->start->suite->only, task->start->suite->n_only);
}

static void fill_list(const SimSuite *suite, const VirtualTask *task, Tf__TestList *list)
{
    const Tf__Suite *spec = task->start->suite;
    g_autofree bool *alone = g_new0(bool, suite->count);
    for (uint32_t i = 0; i < suite->alone->len; i++)
        alone[g_array_index(suite->alone, uint32_t, i)] = true;
    for (uint32_t i = 0; i < task->tests->len; i++) {
        uint32_t test = spec->n_only ? sim_number(spec->only[i]) : test_at(task, i);
        MESSAGE_APPEND(list, names, g_strdup(sim_name('t', test).text));
        if (alone[test])
            MESSAGE_APPEND(list, alone, i);
        MESSAGE_APPEND(list, gpus_up_to, suite->gpus_up_to[test]);
    }
}

static void send_loaded(Workers *workers, const VirtualTask *task)
{
    const SimSuite *suite = suite_of(workers, task);
    Tf__TaskLoaded load = TF__TASK_LOADED__INIT;
    load.task = task->start->task;
    load.load_us = suite->load_us;
    g_autofree char *hash =
        g_compute_checksum_for_data(G_CHECKSUM_MD5, (guchar *)task->collected, suite->count);
    Tf__Loaded loaded = TF__LOADED__INIT;
    loaded.load = &load;
    loaded.list = message_new(&tf__test_list__descriptor);
    message_set(&loaded.list->hash, task->start->suite->n_only ? "only" : hash);
    if (!g_str_equal(loaded.list->hash, task->start->known_hash))
        fill_list(suite, task, loaded.list);
    reply(workers, task, REPLY(LOADED, loaded, &loaded));
    message_free(loaded.list);
}

static void end_load(Workers *workers, VirtualTask *task)
{
    const SimSuite *suite = suite_of(workers, task);
    if (sim_chance(workers->rand, suite->load_fails) ||
        (suite->cannot_load_on_gpus && task->start->n_gpus >= SIM_GPUS_WANTED) ||
        (task->bad && workers->scenario->badness == BAD_CANNOT_LOAD)) {
        report_fault(workers, task, TF__PHASE__LOAD);
        end_task(workers, task, false);
        return;
    }
    bool dies = sim_chance(workers->rand, suite->ends_silently);
    if (!dies || sim_chance(workers->rand, 0.5)) {
        task->loaded = true;
        collect(workers, task);
        send_loaded(workers, task);
    }
    if (dies)
        end_task(workers, task, false);
}

static void end_test(Workers *workers, VirtualTask *task)
{
    uint32_t test = test_at(task, task->index);
    Behaviour behaviour = suite_of(workers, task)->behaviour[test];
    if (task->bad)
        behaviour = workers->scenario->badness == BAD_CRASHES ? DOES_CRASH : DOES_FAIL;
    bool *ran = &workers->suites[task->suite].ran[test];
    Tf__Attempt attempt = behaviour_run_test(&task->process, behaviour, task->index, !*ran);
    attempt.duration_us = duration_us(workers, task);
    *ran = true;
    task->idle_since_us = workers->times.now_us;

    report(workers, task, attempt, behaviour == DOES_CRASH_FIXTURE ? FIXTURE_TESTS : 0);
    if (task->process.ended)
        end_task(workers, task, false);
    else
        go_on(workers, task);
}

/* Orders */

static void start_task(Workers *workers, uint32_t rank, Tf__Start *start)
{
    const Scenario *scenario = workers->scenario;
    bool on_bad_gpu =
        (int)rank == scenario->bad_gpu_rank && start->n_gpus && sim_number(start->gpus[0]) == 0;
    VirtualTask *task = g_new(VirtualTask, 1);
    *task = (VirtualTask){
        .start = start,
        .rank = rank,
        .suite = sim_number(start->suite->name),
        .bad = on_bad_gpu || (int)scenario_rank(scenario, rank)->node == scenario->bad_node,
        .tests = g_array_new(false, false, sizeof(uint32_t)),
        .process = behaviour_start_process(scenario, rank, start),
    };
    g_hash_table_insert(workers->tasks, GUINT_TO_POINTER(start->task), task);
    work_for(workers, task, suite_of(workers, task)->load_us);
}

static void assign(Workers *workers, VirtualTask *task, const Tf__Tests *tests)
{
    for (size_t i = 0; i < tests->n_ranges; i++) {
        const Tf__Range *range = tests->ranges[i];
        for (uint32_t index = range->first; index < range->first + range->count; index++) {
            if (test_at(task, index) == NO_TEST)
                report_missing(workers, task, index);
            else
                g_queue_push_tail(&task->queue, GUINT_TO_POINTER(index));
        }
    }
}

static void give_back(Workers *workers, VirtualTask *task)
{
    Tf__Tests *returned = message_new(&tf__tests__descriptor);
    returned->task = task->start->task;
    for (Tf__Range *range = NULL; task->queue.length; range->count++) {
        uint32_t index = GPOINTER_TO_UINT(g_queue_pop_head(&task->queue));
        if (range && range->first + range->count == index)
            continue;
        range = message_new(&tf__range__descriptor);
        range->first = index;
        MESSAGE_APPEND(returned, ranges, range);
    }
    reply(workers, task, REPLY(RETURNED, returned, returned));
    message_free(returned);
}

static uint32_t task_of_order(const Tf__Order *order)
{
    switch (order->kind_case) {
    case TF__ORDER__KIND_RENAME:
        return order->rename->task;
    case TF__ORDER__KIND_ASSIGN:
        return order->assign->task;
    case TF__ORDER__KIND_RECALL:
        return order->recall;
    case TF__ORDER__KIND_FINISH:
        return order->finish;
    default:
        return order->cancel;
    }
}

static void obey(Workers *workers, uint32_t rank, Tf__Order *order)
{
    if (order->kind_case == TF__ORDER__KIND_START) {
        start_task(workers, rank, g_steal_pointer(&order->start));
        return;
    }
    VirtualTask *task = g_hash_table_lookup(workers->tasks, GUINT_TO_POINTER(task_of_order(order)));
    if (!task)
        return;
    if (order->kind_case == TF__ORDER__KIND_CANCEL) {
        end_task(workers, task, true);
        return;
    }
    if (order->kind_case == TF__ORDER__KIND_RENAME)
        use_names(task, order->rename->names, order->rename->n_names);
    else if (order->kind_case == TF__ORDER__KIND_ASSIGN)
        assign(workers, task, order->assign);
    else if (order->kind_case == TF__ORDER__KIND_RECALL)
        give_back(workers, task);
    task->finishing |= order->kind_case == TF__ORDER__KIND_FINISH;
    go_on(workers, task);
}

Arrival workers_next(Workers *workers)
{
    for (;;) {
        GSequenceIter *next = g_sequence_get_begin_iter(workers->future);
        Happening *happening = g_sequence_get(next);
        workers->times.now_us = happening->at_us;
        if (happening->to == TO_COORDINATOR) {
            Arrival arrival = happening->arrival;
            happening->arrival.reply = NULL;
            g_sequence_remove(next);
            return arrival;
        }
        VirtualTask *task = g_hash_table_lookup(workers->tasks, GUINT_TO_POINTER(happening->task));
        if (happening->to == TO_WORKER) {
            obey(workers, happening->arrival.rank, happening->order);
        } else if (task) {
            task->busy = false;
            (task->loaded ? end_test : end_load)(workers, task);
        }
        g_sequence_remove(next);
    }
}
