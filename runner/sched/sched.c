/* sched.c - takes each event one way: record it, decide what runs again, and hand out work.
 *
 * The parts hold all the state and all the policy. They return what is to be done, and only this
 * file carries one part's answer to the next.
 */
#include "runner/sched/sched.h"

#include "runner/sched/cluster/booking.h"
#include "runner/sched/dispatch/dispatch.h"
#include "runner/sched/dispatch/ranges.h"
#include "runner/sched/dispatch/remainder.h"
#include "runner/sched/retry/health.h"

struct Sched {
    Cluster *cluster;
    /* For each suite: why no rank can hold it, or NULL. Ranks that are lost later still count, so
     * that the suite is left for the next session. */
    char **shortages;
    /* These record. */
    SuiteTable *suites;
    TaskTable *tasks;
    Estimates *estimates;
    /* These decide. */
    Retries *retries;
    Health *health;
    /* These hand out work. */
    Batches *batches;
    Waiting *waiting;

    SchedStep step;
    bool started;
};

static BatchInputs batch_inputs(const Sched *sched)
{
    return (BatchInputs){sched->suites, sched->tasks, sched->estimates, sched->retries,
                         sched->cluster};
}

Sched *sched_new(const SchedSuite *suites, uint32_t n_suites, const SchedRank *ranks,
                 uint32_t n_ranks, uint32_t first_task)
{
    Sched *sched = g_new0(Sched, 1);
    sched->cluster = cluster_new(ranks, n_ranks);
    sched->shortages = g_new0(char *, n_suites);
    g_autofree uint32_t *widths = g_new(uint32_t, n_suites);
    for (uint32_t i = 0; i < n_suites; i++) {
        Demand demand = {.needs = suites[i].needs};
        widths[i] = booking_width(sched->cluster, &demand);
        if (!booking_is_possible(sched->cluster, &demand))
            sched->shortages[i] = cluster_explain_shortage(sched->cluster, suites[i].needs);
    }
    sched->suites = suites_new(suites, n_suites);
    sched->tasks = tasks_new(n_suites, first_task);
    sched->estimates = estimate_new(suites, widths, n_suites);
    sched->retries = retry_new(sched->suites, sched->cluster);
    sched->health = health_new(sched->suites, sched->cluster);
    sched->waiting = waiting_new();
    sched->batches = batches_new(batch_inputs(sched), sched->waiting);
    return sched;
}

/* Returns the pool that the task worked on. */
static TestPool *remove_task(Sched *sched, SchedTask *task)
{
    TestPool *pool = batches_detach(task);
    booking_release(sched->cluster, &task->booking);
    tasks_remove(sched->tasks, task, sched->step.now_ms);
    return pool;
}

void sched_free(Sched *sched)
{
    if (!sched)
        return;
    while (tasks_all(sched->tasks))
        remove_task(sched, tasks_all(sched->tasks)->data);
    batches_free(sched->batches);
    waiting_free(sched->waiting);
    health_free(sched->health);
    retry_free(sched->retries);
    estimate_free(sched->estimates);
    tasks_free(sched->tasks);
    for (uint32_t i = 0; i < suites_totals(sched->suites).suites; i++)
        g_free(sched->shortages[i]);
    g_free(sched->shortages);
    suites_free(sched->suites);
    cluster_free(sched->cluster);
    step_clear(&sched->step);
    g_free(sched);
}

/* Handing out work */

static void plan_next_round(Sched *sched, uint32_t suite)
{
    if (batches_next_round(sched->batches, suite, sched->step.now_ms))
        retry_note_round_planned(sched->retries, suite);
}

/* Every change to a suite ends here. It is put up for review, or its open tests wait for a slot. */
static void advance(Sched *sched, uint32_t suite)
{
    suites_advance(sched->suites, suite, tasks_of_suite(sched->tasks, suite) > 0);
    if (suites_get(sched->suites, suite)->stage >= STAGE_SETTLED)
        estimate_note_begun(sched->estimates, suite);
    batches_cancel_needless_loads(sched->batches, suite, &sched->step);
    plan_next_round(sched, suite);
    batches_update(sched->batches, suite);
}

static void fill_free_slots(Sched *sched, bool thorough)
{
    if (!cluster_free_slots(sched->cluster))
        return;
    int64_t now_ms = sched->step.now_ms;
    g_autoptr(DispatchPass) dispatch = dispatch_new(
        sched->batches, sched->estimates, sched->waiting, sched->cluster, now_ms, thorough);
    Booking booking;
    for (const SlotRequest *request; (request = dispatch_next(dispatch, &booking));) {
        SchedTask *task = tasks_add(sched->tasks, request->suite, booking, now_ms);
        task->plain = retry_wants_plain(sched->retries, task->suite);
        estimate_note_begun(sched->estimates, task->suite);
        batches_attach(request->batch, task, now_ms);
        batches_update(sched->batches, task->suite);
        step_order(&sched->step, task, ACTION_START, (Range){0});
    }
}

/* Carrying out decisions */

static void give_up(Sched *sched, uint32_t suite, const char *reason)
{
    suites_give_up(sched->suites, suite, reason, &sched->step);
    batches_give_up(sched->batches, suite, &sched->step);
    advance(sched, suite);
}

static void abandon_tests(Sched *sched, const SchedTask *task, Range range, const char *reason)
{
    g_auto(Spans) tests = lease_cut_tests(task->lease, range);
    for (const GList *link = tests.ranges.head; link; link = link->next) {
        const Range *part = link->data;
        for (uint32_t i = 0; i < part->count; i++)
            suites_set_final(sched->suites, task->suite, part->first + i);
        step_abandon(&sched->step, task->suite, *part, reason);
    }
}

static void apply_decision(Sched *sched, const SchedTask *task, SuiteDecision decision)
{
    if (decision.avoid)
        batches_avoid(sched->batches, task->batch, decision.avoid);
    if (decision.stop_sharing)
        batches_stop_sharing(sched->batches, task->suite, &sched->step);
    if (decision.abandon.count)
        abandon_tests(sched, task, decision.abandon, decision.reason);
    if (decision.give_up ||
        (decision.no_retries && !batches_round_has_tests(sched->batches, task->suite)))
        give_up(sched, task->suite, decision.reason);
    g_free(decision.reason);
}

static void drain(Sched *sched, uint32_t component, const char *reason)
{
    const uint32_t *gpu;
    uint32_t rank = cluster_component_rank(sched->cluster, component, &gpu);
    step_drain(&sched->step, rank, gpu, reason);
    for (const GList *link = tasks_all(sched->tasks); link; link = link->next) {
        const SchedTask *task = link->data;
        if (!sched_task_is_probe(task) &&
            cluster_booking_uses(sched->cluster, &task->booking, component))
            lease_cancel(task->lease, &sched->step);
    }
}

static void apply_health_orders(Sched *sched)
{
    for (HealthOrder order; health_next_order(sched->health, &order); g_free(order.reason)) {
        if (order.kind == HEALTH_PROBE)
            batches_add_probe(sched->batches, order.suite, order.test, order.component);
        else
            drain(sched, order.component, order.reason);
    }
}

/* Events */

static void set_list(Sched *sched, uint32_t suite, const SchedList *list)
{
    suites_set_list(sched->suites, suite, list);
    estimate_note_list(sched->estimates, suite, list);
}

/* A probe judges a node or GPU. It is no attempt of its test, so only health hears of it. */
static void take_probe(Sched *sched, const SchedTask *task, bool failed)
{
    health_note_probe(sched->health, task->booking.demand->only_on, failed, sched->step.now_ms);
    apply_health_orders(sched);
}

/* Ends a probe that has no result of a test, unless it is over already. */
static void end_probe(Sched *sched, const SchedTask *task, bool failed)
{
    if (pool_drop_tests(task->lease->pool))
        take_probe(sched, task, failed);
}

/* Returns false if the task had loaded before. */
static bool take_load(Sched *sched, const SchedTask *task, const Event *event)
{
    const SuiteStanding *suite = suites_get(sched->suites, task->suite);
    if (!lease_take_load(task->lease, suite->listed && !event->loaded.same_list))
        return false;
    estimate_note_load(sched->estimates, task->suite, event->loaded.load_us);
    if (!suite->listed) {
        set_list(sched, task->suite, &event->loaded.list);
        if (suite->stage != STAGE_OPEN)
            give_up(sched, task->suite, "the suite was given up while it was loading");
        plan_next_round(sched, task->suite);
    }

    if (!sched_task_is_probe(task)) {
        uint32_t failed_on = retry_load_failed_on(sched->retries, task->suite);
        retry_note_loaded(sched->retries, task->suite);
        health_note_retry(sched->health, task, LOAD_AS_TEST, failed_on, SHOWS_PASS,
                          sched->step.now_ms);
        apply_health_orders(sched);
    } else if (!task->lease->pool->unclaimed.count) { /* The load was all that it had to try. */
        end_probe(sched, task, false);
    }

    batches_begin_tests(sched->batches, task, &sched->step);
    advance(sched, task->suite);
    return true;
}

static void take_failed_load(Sched *sched, const SchedTask *task, const Tf__Attempt *attempt)
{
    int64_t now_ms = sched->step.now_ms;
    if (!lease_take_failed_load(task->lease))
        return;
    if (sched_task_is_probe(task)) {
        end_probe(sched, task, !retry_lacked_memory(task, attempt));
        return;
    }
    uint32_t failed_on = retry_load_failed_on(sched->retries, task->suite);
    if (!retry_lacked_memory(task, attempt))
        health_note_retry(sched->health, task, LOAD_AS_TEST, failed_on, SHOWS_FAILURE, now_ms);
    health_note_result(sched->health, task, attempt, now_ms);

    SuiteDecision decision = retry_decide_failed_load(sched->retries, task, attempt,
                                                      batches_work_left(sched->batches, task));
    step_record(&sched->step, task, (Range){0}, decision.give_up && !decision.reason);
    apply_decision(sched, task, decision);
}

static TestDecision decide_test(Sched *sched, const SchedTask *task, uint32_t test,
                                const Tf__Attempt *attempt)
{
    TestDecision decision = retry_decide_test(sched->retries, task, test, attempt);
    if (!retry_lacked_memory(task, attempt))
        health_note_retry(sched->health, task, test, decision.failed_on,
                          retry_attempt_shows(attempt), sched->step.now_ms);
    if (decision.final)
        suites_set_final(sched->suites, task->suite, test);
    step_record(&sched->step, task, (Range){test, 1}, decision.final);
    return decision;
}

static void take_test(Sched *sched, const SchedTask *task, const Tf__Attempt *attempt, Range covers)
{
    /* Record it. */
    if (!lease_take_result(task->lease, attempt, sched->step.now_ms))
        return;
    g_auto(Spans) covered = lease_cut_tests(task->lease, covers);
    if (sched_task_is_probe(task)) {
        take_probe(sched, task,
                   retry_attempt_shows(attempt) == SHOWS_FAILURE &&
                       !retry_lacked_memory(task, attempt));
        return;
    }
    estimate_note_test(sched->estimates, attempt->duration_us);
    health_note_result(sched->health, task, attempt, sched->step.now_ms);

    /* Decide what becomes of the test, of those that share its result, and of the suite. */
    bool first_try = decide_test(sched, task, attempt->test, attempt).first_try;
    for (const GList *link = covered.ranges.head; link; link = link->next) {
        const Range *range = link->data;
        for (uint32_t i = 0; i < range->count; i++)
            decide_test(sched, task, range->first + i, attempt);
    }
    apply_decision(sched, task, retry_decide_suite(sched->retries, task, attempt, first_try));
    apply_health_orders(sched);

    /* Hand out work. */
    ranges_hand_out(task->lease, cluster_slots(sched->cluster), &sched->step);
}

static void take_result(Sched *sched, const SchedTask *task, const Event *event)
{
    const Tf__Attempt *attempt = event->result.attempt;
    if (attempt->phase == TF__PHASE__TEST)
        take_test(sched, task, attempt, event->result.covers);
    else if (attempt->phase == TF__PHASE__LOAD && !task->lease->loaded)
        take_failed_load(sched, task, attempt);
    else if (!sched_task_is_probe(task))
        step_record(&sched->step, task, (Range){0}, false);
    advance(sched, task->suite);
}

static void take_returned(Sched *sched, const SchedTask *task, const Event *event)
{
    ranges_returned(task->lease, event->returned.ranges, event->returned.n_ranges,
                    cluster_slots(sched->cluster), &sched->step);
    advance(sched, task->suite);
}

static void take_end(Sched *sched, SchedTask *task, bool lost)
{
    uint32_t suite = task->suite;
    bool silent = lease_take_end(task->lease);

    if (task->trial) {
        pool_drop_tests(task->lease->pool);
        suites_end_trial(sched->suites, suite);
    } else if (sched_task_is_probe(task)) {
        end_probe(sched, task, false);
    } else if (silent && !lost) {
        WorkLeft left = batches_work_left(sched->batches, task);
        apply_decision(sched, task, retry_decide_silent_end(sched->retries, task, left));
    }

    TestPool *pool = remove_task(sched, task);
    ranges_hand_out_to_idle(pool, cluster_slots(sched->cluster), &sched->step);
    advance(sched, suite);
}

static void take_lost_rank(Sched *sched, uint32_t rank)
{
    cluster_rank_lost(sched->cluster, rank);
    /* First all its tasks stop, so that none of them is given another's tests. */
    for (const GList *link = tasks_all(sched->tasks); link; link = link->next) {
        const SchedTask *task = link->data;
        if (task->booking.rank == rank)
            lease_set_stage(task->lease, LEASE_ENDING);
        for (const Booking *part = task->booking.next; part; part = part->next)
            if (part->rank == rank)
                lease_cancel(task->lease, &sched->step);
    }
    for (const GList *link = tasks_all(sched->tasks), *next; link; link = next) {
        next = link->next;
        SchedTask *task = link->data;
        if (task->booking.rank == rank)
            take_end(sched, task, true);
    }
}

static void take_tick(Sched *sched)
{
    for (const GList *link = tasks_all(sched->tasks); link; link = link->next) {
        const SchedTask *task = link->data;
        uint64_t spent_ms = tasks_spent_ms(sched->tasks, task->suite, sched->step.now_ms);
        apply_decision(sched, task, retry_decide_time_limit(sched->retries, task->suite, spent_ms));
    }
    health_end_pauses(sched->health, sched->step.now_ms);
}

static void take_past(Sched *sched, uint32_t suite, const SchedPast *past)
{
    for (uint32_t test = 0; test < suites_get(sched->suites, suite)->count; test++) {
        if (past[test].final)
            suites_set_final(sched->suites, suite, test);
        else
            retry_restore(sched->retries, suite, test, &past[test]);
    }
}

static void submit(Sched *sched, uint32_t suite)
{
    if (sched->shortages[suite])
        give_up(sched, suite, sched->shortages[suite]);
    else
        suites_submit(sched->suites, suite);
}

static void reopen(Sched *sched, uint32_t suite, const SchedList *list, const SchedPast *past)
{
    estimate_note_reopened(sched->estimates, suite, suites_get(sched->suites, suite)->count,
                           list->count);
    retry_note_reopened(sched->retries, suite);
    suites_reopen(sched->suites, suite);
    if (list->count) {
        suites_set_list(sched->suites, suite, list);
        take_past(sched, suite, past);
    }
    submit(sched, suite);
}

static void add_trials(Sched *sched, uint32_t suite, const SchedTrial *trials, uint32_t n_trials)
{
    for (uint32_t i = 0; i < n_trials; i++)
        batches_add_trial(sched->batches, suite, i + 1, trials[i]);
    suites_await_trials(sched->suites, suite, n_trials);
    advance(sched, suite);
}

static void take_review(Sched *sched, const Event *event)
{
    uint32_t suite = event->reviewed.suite;
    g_assert(suites_get(sched->suites, suite)->stage == STAGE_REVIEW);
    if (event->reviewed.list)
        reopen(sched, suite, event->reviewed.list, event->reviewed.past);
    else if (event->reviewed.n_trials)
        add_trials(sched, suite, event->reviewed.trials, event->reviewed.n_trials);
    else
        suites_close(sched->suites, suite, event->reviewed.passed);
}

/* Returns whether the event is reason enough to look at the free slots. Results are not, since
 * they are by far the most frequent. */
static bool take_event(Sched *sched, const Event *event)
{
    SchedTask *task = tasks_find(sched->tasks, event->task);
    switch (event->kind) {
    case EVENT_RANK_READY:
        cluster_rank_ready(sched->cluster, event->rank, event->ready.bad_gpus,
                           event->ready.n_bad_gpus);
        return true;
    case EVENT_RANK_LOST:
        take_lost_rank(sched, event->rank);
        return true;
    case EVENT_MEMORY:
        cluster_note_memory(sched->cluster, event->rank, event->memory.is_short);
        return true;
    case EVENT_LOADED:
        return task && take_load(sched, task, event);
    case EVENT_RESULT:
        if (task)
            take_result(sched, task, event);
        return false;
    case EVENT_RETURNED:
        if (task)
            take_returned(sched, task, event);
        return false;
    case EVENT_ENDED:
        if (!task)
            return false;
        estimate_note_memory(sched->estimates, task->suite, event->ended.peak_mb);
        take_end(sched, task, false);
        return true;
    case EVENT_TICK:
        take_tick(sched);
        return true;
    case EVENT_REVIEWED:
        take_review(sched, event);
        return true;
    }
    return false;
}

/* Steps */

void sched_restore(Sched *sched, uint32_t index, const SchedList *list, const SchedPast *past)
{
    if (!list) {
        give_up(sched, index, NULL);
        return;
    }
    set_list(sched, index, list);
    take_past(sched, index, past);
    advance(sched, index);
}

static void open_suites(Sched *sched)
{
    for (uint32_t suite; suites_open_next(sched->suites, &suite);) {
        if (suites_prerequisites_passed(sched->suites, suite)) {
            batches_open(sched->batches, suite, sched->step.now_ms);
            advance(sched, suite);
        } else {
            give_up(sched, suite, "a suite that it requires did not pass");
        }
    }
}

static void submit_suites(Sched *sched)
{
    for (uint32_t i = 0; i < suites_totals(sched->suites).suites; i++) {
        if (suites_get(sched->suites, i)->stage == STAGE_BLOCKED)
            submit(sched, i);
    }
    open_suites(sched);
}

/* Returns a number that grows when a batch begins to wait, or a pause begins or ends. */
static uint64_t count_changes(const Sched *sched)
{
    return waiting_arrivals(sched->waiting) + health_pause_changes(sched->health);
}

void sched_step(Sched *sched, const Event *event, GArray *actions)
{
    uint64_t changes = count_changes(sched);
    step_begin(&sched->step, event->now_ms, actions);
    if (!sched->started)
        submit_suites(sched);
    sched->started = true;

    bool look = take_event(sched, event);
    open_suites(sched);
    for (uint32_t suite; suites_next_review(sched->suites, &suite);)
        step_review(&sched->step, suite, !retry_may_reopen(sched->retries, suite));
    /* The answers may open suites that have the first claim to the free slots. */
    if (suites_totals(sched->suites).in_review)
        return;
    if (look || count_changes(sched) > changes)
        fill_free_slots(sched, event->kind == EVENT_TICK || !tasks_all(sched->tasks));
    /* A paused node or GPU is better than none. */
    if (!tasks_all(sched->tasks) && health_end_pauses(sched->health, INT64_MAX))
        fill_free_slots(sched, true);
}

bool sched_task_is_live(const Sched *sched, uint32_t task)
{
    return tasks_find(sched->tasks, task) != NULL;
}

SchedState sched_state(const Sched *sched)
{
    SuiteTotals totals = suites_totals(sched->suites);
    if (tasks_all(sched->tasks) || totals.in_review)
        return SCHED_WORKING;
    if (totals.settled == totals.suites && !totals.trials)
        return SCHED_DONE;
    /* Every step starts what it can, so without a task nothing could be started. */
    return !sched->started || cluster_awaits_ranks(sched->cluster) ? SCHED_WORKING : SCHED_STUCK;
}

SchedProgress sched_progress(const Sched *sched, int64_t now_ms)
{
    SuiteTotals totals = suites_totals(sched->suites);
    uint32_t slots = cluster_slots(sched->cluster);
    return (SchedProgress){
        .suites_done = totals.settled,
        .suites_unlisted = totals.unlisted,
        .tests_listed = totals.tests_listed,
        .tests_done = totals.tests_final,
        .slots = slots,
        .slots_busy = slots - cluster_free_slots(sched->cluster),
        .left_ms = batches_left_ms(sched->batches, now_ms),
    };
}

int64_t sched_left_ms(const Sched *sched, int64_t now_ms)
{
    return remainder_ms(sched->batches, batch_inputs(sched), now_ms);
}

static int earliest_first(const void *a, const void *b)
{
    int64_t left = ((const SchedBusy *)a)->since_ms, right = ((const SchedBusy *)b)->since_ms;
    return (left > right) - (left < right);
}

GArray *sched_busy(const Sched *sched)
{
    GArray *busy = g_array_new(FALSE, FALSE, sizeof(SchedBusy));
    for (const GList *link = tasks_all(sched->tasks); link; link = link->next) {
        const SchedTask *task = link->data;
        const Lease *lease = task->lease;
        if (!lease || (lease->loaded && lease->assigned.count == 0 && !task->trial))
            continue;
        uint32_t test =
            lease->loaded && !task->trial ? spans_nth(&lease->assigned, 0) : LOAD_AS_TEST;
        g_array_append_vals(busy, &(SchedBusy){task->id, task->suite, test, lease->since_ms}, 1);
    }
    g_array_sort(busy, earliest_first);
    return busy;
}
