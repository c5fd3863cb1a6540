#include "tests/sim/audit.h"

#include "runner/coordinator/sched_input.h"
#include "runner/sched/base/task.h"

#include <string.h>

typedef struct {
    SchedPast past;
    bool fails;
    bool stands; /* It has had a final outcome, and may run again only for its process's end. */
    uint32_t attempts;
    uint32_t holder;    /* The task that it is assigned to. */
    uint32_t failed_in; /* The task of its latest failure. */
} TestEntry;

typedef struct {
    bool listed, ended_unlisted, failed;
    bool had_trials; /* The scheduler does not hear what they change. */
    bool closed;     /* A review has given it a verdict. */
    uint32_t count, n_final, n_tasks;
    TestEntry *tests;
} SuiteEntry;

typedef struct {
    uint32_t id, suite, rank, slot, cpus;
    uint32_t gpus; /* One bit for each. */
    bool shares;
    bool loaded, closed;
    uint32_t given;
    GArray *parts;  /* For each of its nodes: the rank, and then the slots that it takes there. */
    GArray *ranges; /* All that it was ever assigned. */
} TaskEntry;

typedef struct {
    bool ready, out;
    uint32_t gpus_out;
    GSList *tasks;
    uint32_t slots_taken;
} RankEntry;

struct Audit {
    const Scenario *scenario;
    uint32_t seed;
    bool has_gpus, shrunk;
    SuiteEntry *suites;
    RankEntry *ranks;
    GHashTable *tasks;
    Tally tally;
};

void audit_require(const Audit *audit, bool holds, const char *condition, const char *where)
{
    if (!holds)
        g_error("seed %u: %s: it is not so that %s", audit->seed, where, condition);
}

static void task_entry_free(TaskEntry *task)
{
    g_array_unref(task->ranges);
    g_free(task);
}

Audit *audit_new(const Scenario *scenario, uint32_t seed)
{
    Audit *audit = g_new(Audit, 1);
    *audit = (Audit){
        .scenario = scenario,
        .seed = seed,
        .suites = g_new0(SuiteEntry, scenario->suites->len),
        .ranks = g_new0(RankEntry, scenario->ranks->len),
        .tasks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)task_entry_free),
    };
    for (uint32_t i = 0; i < scenario->suites->len; i++)
        audit->suites[i].tests = g_new0(TestEntry, scenario_suite(scenario, i)->count);
    for (uint32_t i = 0; i < scenario->ranks->len; i++)
        audit->has_gpus |= scenario_rank(scenario, i)->gpus > 0;
    return audit;
}

void audit_free(Audit *audit)
{
    for (uint32_t i = 0; i < audit->scenario->suites->len; i++)
        g_free(audit->suites[i].tests);
    for (uint32_t i = 0; i < audit->scenario->ranks->len; i++)
        g_slist_free(audit->ranks[i].tasks);
    g_hash_table_unref(audit->tasks);
    g_free(audit->suites);
    g_free(audit->ranks);
    g_free(audit);
}

const Tally *audit_tally(const Audit *audit)
{
    return &audit->tally;
}

static bool suite_is_done(const Audit *audit, uint32_t index)
{
    const SuiteEntry *suite = &audit->suites[index];
    return suite->listed ? suite->n_final == suite->count : suite->ended_unlisted;
}

static void take_back(Audit *audit, const TaskEntry *task, const Range *ranges, uint32_t n_ranges)
{
    for (const Range *range = ranges; range && range < ranges + n_ranges; range++) {
        for (uint32_t i = 0; i < range->count; i++) {
            TestEntry *test = &audit->suites[task->suite].tests[range->first + i];
            if (test->holder == task->id)
                test->holder = 0;
        }
    }
}

static void end_task(Audit *audit, TaskEntry *task)
{
    take_back(audit, task, (Range *)task->ranges->data, task->ranges->len);
    audit->suites[task->suite].n_tasks--;
    for (const uint32_t *part = (uint32_t *)task->parts->data; *part != UINT32_MAX; part += 2)
        audit->ranks[part[0]].slots_taken -= part[1];
    g_clear_pointer(&task->parts, g_array_unref);
    audit->ranks[task->rank].tasks = g_slist_remove(audit->ranks[task->rank].tasks, task);
    g_hash_table_remove(audit->tasks, GUINT_TO_POINTER(task->id));
}

static void clear_rank(Audit *audit, uint32_t rank)
{
    while (audit->ranks[rank].tasks)
        end_task(audit, audit->ranks[rank].tasks->data);
}

static void take_past(SuiteEntry *suite, uint32_t count, const SchedPast *past)
{
    suite->count = count;
    suite->n_final = 0;
    for (uint32_t test = 0; test < count; test++) {
        suite->tests[test].past = past[test];
        suite->n_final += past[test].final;
    }
}

void audit_begin_session(Audit *audit, const Run *run)
{
    audit->shrunk = false;
    for (uint32_t i = 0; i < audit->scenario->ranks->len; i++)
        clear_rank(audit, i);
    memset(audit->ranks, 0, audit->scenario->ranks->len * sizeof *audit->ranks);
    for (uint32_t i = 0; i < audit->scenario->suites->len; i++) {
        SuiteEntry *suite = &audit->suites[i];
        g_autofree SchedPast *past = sched_input_past(&run->suites[i]);
        take_past(suite, run->suites[i].n_listed, past);
        suite->listed = run->suites[i].hash != NULL;
        suite->closed = false;
    }
}

void audit_end_session(const Audit *audit, SchedState state)
{
    bool all_done = true;
    for (uint32_t i = 0; i < audit->scenario->suites->len; i++)
        all_done &= suite_is_done(audit, i) && audit->suites[i].closed;
    audit_check(audit, g_hash_table_size(audit->tasks) == 0);
    audit_check(audit, all_done == (state == SCHED_DONE));
    audit_check(audit, all_done || audit->shrunk);
}

/* Resources */

static const Tf__Needs *needs_of(const Audit *audit, const TaskEntry *task)
{
    return &scenario_suite(audit->scenario, task->suite)->needs;
}

static bool holds_alone_test(const Audit *audit, const TaskEntry *task)
{
    const GArray *alone = scenario_suite(audit->scenario, task->suite)->alone;
    for (uint32_t i = 0; i < alone->len; i++) {
        if (audit->suites[task->suite].tests[g_array_index(alone, uint32_t, i)].holder == task->id)
            return true;
    }
    return false;
}

static void check_rank(const Audit *audit, const TaskEntry *task)
{
    const SchedRank *has = scenario_rank(audit->scenario, task->rank);
    uint32_t gpu_tasks[32] = {0}, asked_cpus = 0;
    for (GSList *link = audit->ranks[task->rank].tasks; link; link = link->next) {
        const TaskEntry *other = link->data;
        for (uint32_t gpu = 0; gpu < has->gpus; gpu++)
            gpu_tasks[gpu] += other->gpus >> gpu & 1;
        if (other->cpus > 1)
            asked_cpus += other->cpus;
        audit_check(audit, other == task || other->slot != task->slot);
        if (other != task && (other->gpus & task->gpus)) {
            audit_check(audit, task->shares && other->shares);
            audit_check(audit, !needs_of(audit, task)->alone_on_gpus);
            audit_check(audit, !needs_of(audit, other)->alone_on_gpus);
            audit_check(audit, !holds_alone_test(audit, task) && !holds_alone_test(audit, other));
        }
    }
    for (uint32_t gpu = 0; gpu < has->gpus; gpu++)
        audit_check(audit, gpu_tasks[gpu] <= (has->slots + has->gpus - 1) / has->gpus);
    audit_check(audit, task->slot < has->slots && task->gpus >> has->gpus == 0);
    audit_check(audit, asked_cpus <= has->cpus);
}

/* Every suite that has locks has the scenario's first. */
static void check_neighbours(const Audit *audit, const TaskEntry *task)
{
    const Tf__Needs *needs = needs_of(audit, task);
    const SchedRank *here = scenario_rank(audit->scenario, task->rank);
    uint64_t memory_mb = needs->memory_mb;
    for (uint32_t rank = 0; rank < audit->scenario->ranks->len; rank++) {
        bool same_node = scenario_rank(audit->scenario, rank)->node == here->node;
        if (!same_node && !needs->n_run_locks)
            continue;
        for (GSList *link = audit->ranks[rank].tasks; link; link = link->next) {
            const Tf__Needs *other = needs_of(audit, link->data);
            if (link->data == task)
                continue;
            audit_check(audit, !needs->n_run_locks || !other->n_run_locks);
            audit_check(audit, !same_node || !needs->n_node_locks || !other->n_node_locks);
            audit_check(audit, !same_node || (!needs->alone_on_node && !other->alone_on_node));
            memory_mb += same_node ? other->memory_mb : 0;
        }
    }
    audit_check(audit, !here->node_memory_mb || memory_mb <= here->node_memory_mb);
}

static void check_order(const Audit *audit, const GArray *earlier, bool must_pass)
{
    for (uint32_t i = 0; i < earlier->len; i++) {
        uint32_t other = g_array_index(earlier, uint32_t, i);
        audit_check(audit, audit->suites[other].closed && !audit->suites[other].n_tasks);
        audit_check(audit, !must_pass || !audit->suites[other].failed);
    }
}

static void check_grant(const Audit *audit, const Action *action)
{
    const SimSuite *suite = scenario_suite(audit->scenario, action->suite);
    const Tf__Needs *needs = &suite->needs;
    const SchedRank *has = scenario_rank(audit->scenario, action->rank);
    audit_check(audit, audit->ranks[action->rank].ready && !audit->ranks[action->rank].out);
    audit_check(audit, (action->n_gpus > 0) == (audit->has_gpus && !needs->no_gpu));
    audit_check(audit, action->n_gpus >= needs->gpus && action->cpus >= MAX(needs->cpus, 1));
    audit_check(audit, action->cpus >= MIN(needs->cpus_up_to, has->cpus / needs_slots(needs)));
    audit_check(audit, !suite->spec.no_split || !audit->suites[action->suite].n_tasks);
    check_order(audit, suite->after, false);
    check_order(audit, suite->prerequisites, true);
}

/* Actions */

static void take_slots(Audit *audit, TaskEntry *task, const Action *action)
{
    const Tf__Needs *needs = needs_of(audit, task);
    const Booking first = {.rank = action->rank, .next = (Booking *)action->others};
    g_autoptr(GHashTable) nodes = g_hash_table_new(NULL, NULL);
    task->parts = g_array_new(false, false, sizeof(uint32_t));
    for (const Booking *part = &first; part; part = part->next) {
        const SchedRank *has = scenario_rank(audit->scenario, part->rank);
        RankEntry *rank = &audit->ranks[part->rank];
        g_array_append_vals(task->parts, (uint32_t[]){part->rank, needs_slots(needs)}, 2);
        audit_check(audit, rank->ready && !rank->out);
        audit_check(audit, (rank->slots_taken += needs_slots(needs)) <= has->slots);
        audit_check(audit, g_hash_table_add(nodes, GUINT_TO_POINTER(has->node)));
    }
    g_array_append_vals(task->parts, &(uint32_t){UINT32_MAX}, 1);
    audit_check(audit, g_hash_table_size(nodes) == MAX(needs->nodes, 1));
    audit_check(audit, g_hash_table_size(nodes) * needs_slots(needs) >= needs->ranks);
    audit->tally.wide_jobs += needs->nodes > 1;
}

static void start(Audit *audit, const Action *action)
{
    check_grant(audit, action);
    TaskEntry *task = g_new(TaskEntry, 1);
    *task = (TaskEntry){
        .id = action->task,
        .suite = action->suite,
        .rank = action->rank,
        .slot = action->slot,
        .cpus = action->cpus,
        .shares = action->sharers > 0,
        .ranges = g_array_new(false, false, sizeof(Range)),
    };
    for (uint32_t i = 0; i < action->n_gpus; i++) {
        uint32_t bit = 1u << action->gpus[i];
        audit_check(audit, !((task->gpus | audit->ranks[task->rank].gpus_out) & bit));
        task->gpus |= bit;
    }
    audit_check(audit, task->id == ++audit->tally.tasks);
    g_hash_table_insert(audit->tasks, GUINT_TO_POINTER(task->id), task);
    audit->ranks[task->rank].tasks = g_slist_prepend(audit->ranks[task->rank].tasks, task);
    audit->suites[task->suite].n_tasks++;
    audit->tally.most_tasks = MAX(audit->tally.most_tasks, g_hash_table_size(audit->tasks));
    take_slots(audit, task, action);
    check_rank(audit, task);
    check_neighbours(audit, task);
}

static void assign(Audit *audit, TaskEntry *task, Range range)
{
    const SimSuite *suite = scenario_suite(audit->scenario, task->suite);
    audit_check(audit, task->loaded && !task->closed);
    audit_check(audit,
                range.count && range.first + range.count <= audit->suites[task->suite].count);
    for (uint32_t i = 0; i < range.count; i++) {
        TestEntry *test = &audit->suites[task->suite].tests[range.first + i];
        /* A test that has passed may run again as a probe of a node. */
        audit_check(audit, !test->past.final || (test->failed_in && !task->given));
        audit_check(audit, (!test->holder || test->past.final) && test->failed_in != task->id);
        test->holder = task->id;
    }
    task->given += range.count;
    audit_check(audit, !suite->spec.process_per_test || task->given == 1);
    g_array_append_val(task->ranges, range);
    if (suite->alone->len)
        check_rank(audit, task);
}

static void note_attempt(Audit *audit, const Action *action, uint32_t index,
                         const Tf__Attempt *attempt)
{
    SuiteEntry *suite = &audit->suites[action->suite];
    TestEntry *test = &suite->tests[index];
    SchedPast *past = &test->past;
    audit_check(audit, !past->final);
    audit_check(audit, !attempt || !test->holder || test->holder == action->task);
    test->holder = 0;

    Tf__Outcome outcome = attempt ? attempt->outcome : TF__OUTCOME__NOT_RUN;
    bool wants_gpus = attempt && (attempt->gpus_wanted || attempt->lacked_memory);
    test->fails = outcome_fails(outcome, false) ||
                  (outcome == TF__OUTCOME__NOT_RUN && !test->stands) ||
                  (test->fails && !outcome_clears_failure(outcome, false));
    if (test->fails && !wants_gpus) {
        past->failed_attempts++;
        test->failed_in = action->task;
    }
    past->final = action->final;
    test->stands |= past->final;
    test->attempts++;

    uint32_t retries = scenario_suite(audit->scenario, action->suite)->spec.retries;
    if (attempt && attempt->shared_teardown)
        audit_check(audit, past->final);
    else if (past->final && outcome_fails(outcome, false))
        audit_check(audit, test->attempts > retries);
    if (!past->final && !wants_gpus)
        audit_check(audit,
                    test->failed_in && (past->failed_attempts <= retries || audit->tally.drains));
    suite->n_final += past->final;
    suite->failed |= past->final && test->fails;
    audit->tally.attempts += attempt != NULL;
}

/* `attempt` is NULL for tests that are abandoned. */
static void record(Audit *audit, const Action *action, const Tf__Attempt *attempt)
{
    SuiteEntry *suite = &audit->suites[action->suite];
    Range range = action->range;
    audit_check(audit, !attempt || (range.count > 0) == (attempt->phase == TF__PHASE__TEST));
    if (range.count) {
        audit_check(audit, suite->listed && range.first + range.count <= suite->count);
    } else if (action->final) {
        audit_check(audit, !suite->listed && !suite->ended_unlisted);
        suite->ended_unlisted = suite->failed = true;
    }
    for (uint32_t i = 0; i < range.count; i++)
        note_attempt(audit, action, range.first + i, attempt);
}

static bool some_rank_meets(const Audit *audit, const Tf__Needs *needs)
{
    g_autoptr(GHashTable) nodes = g_hash_table_new(NULL, NULL);
    uint32_t slots = needs_slots(needs);
    for (uint32_t i = 0; i < audit->scenario->ranks->len; i++) {
        const SchedRank *has = scenario_rank(audit->scenario, i);
        if (has->gpus >= MAX(needs->gpus, audit->has_gpus && !needs->no_gpu) &&
            has->slots >= slots && has->cpus >= slots * needs->cpus &&
            has->node_memory_mb >= slots * needs->memory_mb)
            g_hash_table_add(nodes, GUINT_TO_POINTER(has->node));
    }
    return g_hash_table_size(nodes) >= MAX(needs->nodes, 1);
}

static bool may_be_given_up(const Audit *audit, uint32_t index)
{
    const SimSuite *suite = scenario_suite(audit->scenario, index);
    bool cause = suite->load_fails > 0 || suite->ends_silently > 0 || suite->spec.timeout_ms ||
                 !some_rank_meets(audit, &suite->needs);
    for (uint32_t i = 0; i < suite->prerequisites->len; i++)
        cause |= audit->suites[g_array_index(suite->prerequisites, uint32_t, i)].failed;
    uint32_t crashes = 0;
    for (uint32_t test = 0; test < suite->count; test++)
        crashes +=
            suite->behaviour[test] == DOES_CRASH || suite->behaviour[test] == DOES_CRASH_FIXTURE;
    return cause || crashes >= 40 || audit->scenario->badness != BAD_FAILS;
}

static void drain(Audit *audit, const Action *action)
{
    const Scenario *scenario = audit->scenario;
    uint32_t node = scenario_rank(scenario, action->rank)->node;
    bool holds_bad_gpu = scenario->bad_gpu_rank != SIM_NONE &&
                         scenario_rank(scenario, scenario->bad_gpu_rank)->node == node;
    bool is_bad_gpu = (int)action->rank == scenario->bad_gpu_rank && action->gpus && !*action->gpus;
    /* Chance alone can get a node drained where loads fail at random. */
    bool loads_fail = false;
    for (uint32_t i = 0; i < scenario->suites->len; i++)
        loads_fail |= scenario_suite(scenario, i)->load_fails > 0;
    audit_check(audit, (int)node == scenario->bad_node || loads_fail ||
                           (action->n_gpus ? is_bad_gpu : holds_bad_gpu));

    bool one_is_left = false;
    for (uint32_t i = 0; i < scenario->ranks->len; i++) {
        RankEntry *rank = &audit->ranks[i];
        if (action->gpus && i == action->rank)
            rank->gpus_out |= 1u << action->gpus[0];
        rank->out |= !action->n_gpus && scenario_rank(scenario, i)->node == node;
        uint32_t gpus = (1u << scenario_rank(scenario, i)->gpus) - 1;
        one_is_left |= !rank->out && (!audit->has_gpus || (gpus & ~rank->gpus_out));
    }
    audit_check(audit, one_is_left && strlen(action->reason) > 0);
    audit->shrunk = true;
    audit->tally.drains++;
}

static void take_action(Audit *audit, const Event *event, const Action *action)
{
    TaskEntry *task = g_hash_table_lookup(audit->tasks, GUINT_TO_POINTER(action->task));
    if (action->kind > ACTION_START && action->kind <= ACTION_RECORD)
        audit_check(audit, task && task->rank == action->rank && task->suite == action->suite);
    switch (action->kind) {
    case ACTION_START:
        start(audit, action);
        break;
    case ACTION_ASSIGN:
        assign(audit, task, action->range);
        break;
    case ACTION_RECALL:
        audit->tally.recalls++;
        break;
    case ACTION_FINISH:
    case ACTION_CANCEL:
        task->closed = true;
        break;
    case ACTION_RECORD:
        audit_check(audit, event->kind == EVENT_RESULT && event->task == action->task);
        record(audit, action, event->result.attempt);
        break;
    case ACTION_ABANDON:
        audit_check(audit, action->final && strlen(action->reason) > 0);
        audit_check(audit, may_be_given_up(audit, action->suite));
        record(audit, action, NULL);
        break;
    case ACTION_DRAIN:
        drain(audit, action);
        break;
    case ACTION_REVIEW:
        audit_check(audit, suite_is_done(audit, action->suite));
        audit_check(audit, !audit->suites[action->suite].n_tasks);
        break;
    }
}

static void take_review(Audit *audit, const Event *event)
{
    SuiteEntry *suite = &audit->suites[event->reviewed.suite];
    if (event->reviewed.n_trials) {
        audit->tally.trials += event->reviewed.n_trials;
        suite->had_trials = true;
        return;
    }
    suite->closed = !event->reviewed.list;
    if (suite->closed) {
        audit_check(audit, !(event->reviewed.passed && suite->failed) || suite->had_trials);
        suite->failed = !event->reviewed.passed;
        return;
    }
    audit_check(audit, event->reviewed.list->count >= suite->count);
    take_past(suite, event->reviewed.list->count, event->reviewed.past);
    suite->listed = suite->count > 0;
    audit->tally.reopenings++;
}

void audit_step(Audit *audit, const Event *event, const GArray *actions)
{
    TaskEntry *task = g_hash_table_lookup(audit->tasks, GUINT_TO_POINTER(event->task));
    if (event->kind == EVENT_RANK_READY) {
        audit->ranks[event->rank].ready = true;
    } else if (event->kind == EVENT_RANK_LOST) {
        audit->ranks[event->rank].ready = false;
        audit->shrunk = true;
        clear_rank(audit, event->rank);
    } else if (task && event->kind == EVENT_LOADED) {
        SuiteEntry *suite = &audit->suites[task->suite];
        if (!suite->listed)
            suite->count = event->loaded.list.count;
        task->loaded = suite->listed = true;
    } else if (event->kind == EVENT_REVIEWED) {
        take_review(audit, event);
    } else if (task && event->kind == EVENT_RETURNED) {
        take_back(audit, task, event->returned.ranges, event->returned.n_ranges);
    } else if (task && event->kind == EVENT_ENDED) {
        end_task(audit, task);
    }
    for (uint32_t i = 0; i < actions->len; i++)
        take_action(audit, event, &g_array_index(actions, Action, i));
}
