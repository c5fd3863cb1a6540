#include "runner/sched/dispatch/batches.h"

#include "runner/sched/base/tuning.h"
#include "runner/sched/cluster/booking.h"
#include "runner/sched/dispatch/ranges.h"

struct Batch {
    SlotRequest request;
    GSequenceIter *waits; /* Its handle in Waiting, while it wants a task. */
    GList joinable;       /* Its link in Batches.joinable; `data` is NULL while it is not there. */
    TestPool pool;
    uint32_t trial; /* As in Action. */
};

typedef struct {
    GSList *batches;
    bool lists_differ; /* Two of its loads collected different tests, so it is split no further. */
} SuiteBatches;

struct Batches {
    BatchInputs in;
    Waiting *waiting;
    SuiteBatches *of;
    GQueue joinable;
    uint64_t next_serial;
};

Batches *batches_new(BatchInputs inputs, Waiting *waiting)
{
    Batches *batches = g_new(Batches, 1);
    *batches = (Batches){.in = inputs, .waiting = waiting};
    batches->of = g_new0(SuiteBatches, suites_totals(inputs.suites).suites);
    return batches;
}

static Batch *batch_new(Batches *batches, uint32_t suite, const Demand *demand, Tier tier)
{
    Demand sized = *demand;
    sized.size_class =
        g_bit_storage(estimate_of(batches->in.estimates, suite)->memory_mb / SIZE_CLASS_MB);
    Batch *batch = g_new0(Batch, 1);
    batch->request = (SlotRequest){
        .batch = batch,
        .demand = waiting_intern(batches->waiting, &sized),
        .spec = suites_get(batches->in.suites, suite)->spec,
        .suite = suite,
        .width = booking_width(batches->in.cluster, demand),
        .tier = tier,
        .holds_up_others =
            tier == TIER_PROBE || suites_get(batches->in.suites, suite)->has_followers,
        .serial = batches->next_serial++,
    };
    batch->pool = pool_empty(estimate_of(batches->in.estimates, suite));
    batches->of[suite].batches = g_slist_append(batches->of[suite].batches, batch);
    return batch;
}

static void batch_free(Batch *batch)
{
    pool_drop_tests(&batch->pool);
    g_free(batch);
}

void batches_free(Batches *batches)
{
    for (uint32_t i = 0; i < suites_totals(batches->in.suites).suites; i++)
        g_slist_free_full(batches->of[i].batches, (GDestroyNotify)batch_free);
    g_free(batches->of);
    g_free(batches);
}

/* Whether the batch is a probe or a trial, which have one task and belong to no round. */
static bool is_extra(const Batch *batch)
{
    return batch->trial || batch->request.demand->only_on != NO_COMPONENT;
}

static bool is_unsplit(const Batches *batches, const Batch *batch)
{
    return batch->request.spec->no_split || batches->of[batch->request.suite].lists_differ;
}

/* Waiting for a slot */

static bool has_work(const Batches *batches, const Batch *batch)
{
    const SuiteStanding *suite = suites_get(batches->in.suites, batch->request.suite);
    return batch->pool.left || (!suite->listed && suite->stage == STAGE_OPEN && !is_extra(batch));
}

static bool wants_task(const Batches *batches, const Batch *batch)
{
    const TestPool *pool = &batch->pool;
    uint32_t suite = batch->request.suite;
    bool one_at_a_time =
        is_unsplit(batches, batch) || retry_futile_tasks(batches->in.retries, suite) >= MOST_FUTILE;
    if (!has_work(batches, batch) || (one_at_a_time && tasks_of_suite(batches->in.tasks, suite)))
        return false;
    if (!pool->estimate->listed || is_extra(batch))
        return !pool->leases.length;
    uint32_t unclaimed = pool->unclaimed.count + pool->long_tests.count;
    if (batch->request.spec->process_per_test)
        return unclaimed > pool->n_loading;
    return unclaimed && !pool->n_loading && !pool->n_running;
}

static void set_waiting(Batches *batches, Batch *batch, bool waits)
{
    if (waits && !batch->waits)
        batch->waits = waiting_add(batches->waiting, &batch->request);
    else if (!waits && batch->waits)
        waiting_remove(batches->waiting, g_steal_pointer(&batch->waits));
}

static void update_batch(Batches *batches, Batch *batch)
{
    const TestPool *pool = &batch->pool;
    set_waiting(batches, batch, wants_task(batches, batch));

    uint32_t tests = pool->estimate->listed ? pool->left : batch->request.spec->expected_tests;
    bool joinable = has_work(batches, batch) && pool->leases.length && tests > 1;
    if (joinable && !batch->joinable.data) {
        batch->joinable.data = batch;
        g_queue_push_tail_link(&batches->joinable, &batch->joinable);
    } else if (!joinable && batch->joinable.data) {
        g_queue_unlink(&batches->joinable, &batch->joinable);
        batch->joinable.data = NULL;
    }
}

void batches_update(Batches *batches, uint32_t suite)
{
    for (GSList *link = batches->of[suite].batches, *next; link; link = next) {
        next = link->next;
        Batch *batch = link->data;
        update_batch(batches, batch);
        if (!has_work(batches, batch) && !batch->pool.leases.length) {
            batches->of[suite].batches = g_slist_delete_link(batches->of[suite].batches, link);
            batch_free(batch);
        }
    }
}

/* Changing a batch's demand */

static void change_demand(Batches *batches, Batch *batch, const Demand *demand)
{
    set_waiting(batches, batch, false);
    batch->request.demand = waiting_intern(batches->waiting, demand);
    batch->request.width = booking_width(batches->in.cluster, demand);
}

/* Adds a component to those that the batch avoids, unless that leaves it too little room. */
static bool also_avoid(Batches *batches, Batch *batch, uint32_t component)
{
    Demand all = *batch->request.demand;
    g_autofree uint32_t *components = g_new(uint32_t, all.n_avoid + 1);
    for (uint32_t i = 0; i < all.n_avoid; i++) {
        if (all.avoid[i] == component)
            return true;
        components[i] = all.avoid[i];
    }
    components[all.n_avoid++] = component;
    all.avoid = components;
    if (!retry_may_share(batches->in.retries, &all))
        return false;
    change_demand(batches, batch, &all);
    return true;
}

void batches_avoid(Batches *batches, Batch *batch, uint32_t component)
{
    if (also_avoid(batches, batch, component))
        return;
    Demand demand = *batch->request.demand;
    demand.avoid = &component;
    demand.n_avoid = 1;
    change_demand(batches, batch, &demand);
}

void batches_stop_sharing(Batches *batches, uint32_t suite, SchedStep *step)
{
    for (GSList *link = batches->of[suite].batches; link; link = link->next) {
        Batch *batch = link->data;
        Demand demand = *batch->request.demand;
        if (is_extra(batch) || demand.alone)
            continue;
        demand.alone = true;
        change_demand(batches, batch, &demand);
        for (GList *in = batch->pool.leases.head; in; in = in->next)
            ranges_wind_up(in->data, step);
    }
}

/* Rounds */

/* Whether the batch is of this round: it has been given tests, or it is bringing the list. */
static bool is_being_planned(const Batch *batch)
{
    return !is_extra(batch) && (batch->pool.left || batch->pool.spent_us == 0);
}

static Batch *batch_for(Batches *batches, uint32_t suite, NextAttempt next, Tier tier)
{
    for (GSList *link = batches->of[suite].batches; link; link = link->next) {
        Batch *batch = link->data;
        const Demand *has = batch->request.demand;
        if (is_being_planned(batch) && has->gpus == next.gpus &&
            has->gpus_up_to == next.gpus_up_to && has->alone == next.alone &&
            has->suspect == next.suspect && (!next.avoid || also_avoid(batches, batch, next.avoid)))
            return batch;
    }
    const SchedSuite *spec = suites_get(batches->in.suites, suite)->spec;
    Demand demand = {
        .needs = next.suspect ? spec->suspect_needs : spec->needs,
        .suspect = next.suspect,
        .gpus = next.gpus,
        .gpus_up_to = next.gpus_up_to,
        .alone = next.alone,
        .avoid = &next.avoid,
        .n_avoid = next.avoid != NO_COMPONENT,
    };
    return batch_new(batches, suite, &demand, next.suspect ? TIER_HARD_TO_PLACE : tier);
}

static void put_long_tests_first(Batches *batches, uint32_t suite, int64_t now_ms)
{
    const SuiteEstimate *estimate = estimate_of(batches->in.estimates, suite);
    /* With one slot nothing is gained, so the collected order is kept. */
    if (!estimate->weights.sums_us || suites_get(batches->in.suites, suite)->count < 2 ||
        estimate->spec->no_split || cluster_slots(batches->in.cluster) < 2)
        return;
    double left_us = 1e3 * (double)batches_left_ms(batches, now_ms);
    for (GSList *link = batches->of[suite].batches; link; link = link->next) {
        Batch *batch = link->data;
        if (is_being_planned(batch))
            pool_pick_long_tests(&batch->pool, MAX(LONG_TEST_US, LONG_TEST_SHARE * left_us));
    }
}

static void plan_round(Batches *batches, uint32_t suite, Tier tier, int64_t now_ms)
{
    NextAttempt last = {0};
    Batch *batch = NULL;
    for (uint32_t test = 0; test < suites_get(batches->in.suites, suite)->count; test++) {
        if (suites_test_is_final(batches->in.suites, suite, test))
            continue;
        NextAttempt next = retry_next_attempt(batches->in.retries, suite, test);
        if (!batch || next.gpus != last.gpus || next.gpus_up_to != last.gpus_up_to ||
            next.alone != last.alone || next.suspect != last.suspect || next.avoid != last.avoid)
            batch = batch_for(batches, suite, next, tier);
        last = next;
        pool_add(&batch->pool, test);
    }
    put_long_tests_first(batches, suite, now_ms);
}

/* Such suites go first: the cluster is emptiest at the start, and chains take longest. */
static bool is_hard_to_place(const Cluster *cluster, const SuiteStanding *suite)
{
    const Tf__Needs *needs = suite->spec->needs;
    bool wide = MAX(needs->cpus, needs->cpus_up_to) > 1 ||
                (cluster_has_gpus(cluster) && MAX(needs->gpus, needs->gpus_up_to) > 1) ||
                (cluster_shares_gpus(cluster) && needs->alone_on_gpus);
    return wide || needs->ranks > 1 || *needs->node || needs->alone_on_node || needs->memory_mb ||
           needs->n_node_locks || needs->n_run_locks || suite->has_followers;
}

void batches_open(Batches *batches, uint32_t suite, int64_t now_ms)
{
    const SuiteStanding *is = suites_get(batches->in.suites, suite);
    Tier tier = is_hard_to_place(batches->in.cluster, is) ? TIER_HARD_TO_PLACE : TIER_ORDINARY;
    if (is->listed)
        plan_round(batches, suite, tier, now_ms);
    else
        batch_for(batches, suite, (NextAttempt){.suspect = is->spec->load_is_suspect}, tier);
}

bool batches_round_has_tests(const Batches *batches, uint32_t suite)
{
    for (GSList *link = batches->of[suite].batches; link; link = link->next) {
        const Batch *batch = link->data;
        if (batch->pool.left && !is_extra(batch))
            return true;
    }
    return false;
}

bool batches_next_round(Batches *batches, uint32_t suite, int64_t now_ms)
{
    const SuiteStanding *is = suites_get(batches->in.suites, suite);
    if (!is->listed || is->stage != STAGE_OPEN || batches_round_has_tests(batches, suite))
        return false;
    plan_round(batches, suite, TIER_BEGUN, now_ms);
    return true;
}

void batches_add_probe(Batches *batches, uint32_t suite, uint32_t test, uint32_t component)
{
    Demand demand = retry_probe_demand(batches->in.retries, suite, test, component);
    Batch *batch = batch_new(batches, suite, &demand, TIER_PROBE);
    pool_add(&batch->pool, test);
    update_batch(batches, batch);
}

void batches_add_trial(Batches *batches, uint32_t suite, uint32_t number, SchedTrial trial)
{
    Demand demand = {.needs = suites_get(batches->in.suites, suite)->spec->needs,
                     .gpus = trial.gpus,
                     .gpus_up_to = trial.gpus,
                     .all_gpus = trial.all_gpus};
    demand.alone = trial.alone && booking_shares_gpus(batches->in.cluster, &demand);
    if (!booking_is_possible(batches->in.cluster, &demand))
        demand.gpus = 0; /* An earlier session had more. */
    /* Slots stand idle while GPUs are emptied for a task, which costs least when the run ends. */
    Batch *batch = batch_new(batches, suite, &demand,
                             demand.all_gpus || demand.alone ? TIER_LAST : TIER_BEGUN);
    batch->trial = number;
    pool_add(&batch->pool, LOAD_AS_TEST);
}

void batches_give_up(Batches *batches, uint32_t suite, SchedStep *step)
{
    for (GSList *link = batches->of[suite].batches; link; link = link->next) {
        Batch *batch = link->data;
        if (is_extra(batch))
            continue;
        pool_drop_tests(&batch->pool);
        for (GList *in = batch->pool.leases.head; in; in = in->next)
            lease_cancel(in->data, step);
    }
}

void batches_cancel_needless_loads(Batches *batches, uint32_t suite, SchedStep *step)
{
    if (!suites_get(batches->in.suites, suite)->listed)
        return;
    for (GSList *link = batches->of[suite].batches; link; link = link->next) {
        const TestPool *pool = &((Batch *)link->data)->pool;
        for (GList *in = pool->leases.head; in && !pool->left && pool->n_loading; in = in->next) {
            Lease *lease = in->data;
            if (lease->stage == LEASE_LOADING)
                lease_cancel(lease, step);
        }
    }
}

/* Tasks */

void batches_attach(Batch *batch, SchedTask *task, int64_t now_ms)
{
    task->batch = batch;
    task->trial = batch->trial;
    task->lease = lease_new(&batch->pool, task, now_ms);
    waiting_count_task(task->booking.demand, 1);
}

/* Whether the task and one that already runs the batch would not be working from the same list. */
static bool would_mix_lists(const Lease *lease)
{
    for (GList *link = lease->pool->leases.head; link; link = link->next) {
        const Lease *other = link->data;
        bool runs = other->stage == LEASE_RUNNING || other->assigned.count;
        if (other != lease && runs && (lease->own_list || other->own_list))
            return true;
    }
    return false;
}

void batches_begin_tests(Batches *batches, const SchedTask *task, SchedStep *step)
{
    Lease *lease = task->lease;
    if (lease->stage != LEASE_LOADING)
        return;
    lease_set_stage(lease, LEASE_RUNNING);
    lease->since_ms = step->now_ms;
    /* Processes that run one test each share nothing, so their lists need not agree. */
    bool shares = !task->batch->request.spec->process_per_test && !is_extra(task->batch);
    batches->of[task->suite].lists_differ |= shares && lease->own_list;
    if (shares && batches->of[task->suite].lists_differ && would_mix_lists(lease)) {
        lease_finish(lease, step);
        return;
    }
    if (retry_wants_scatter(batches->in.retries, task->suite))
        ranges_scatter(lease);
    ranges_hand_out(lease, cluster_slots(batches->in.cluster), step);
}

TestPool *batches_detach(SchedTask *task)
{
    Batch *batch = task->batch;
    waiting_count_task(task->booking.demand, -1);
    lease_free(task->lease);
    if (!batch->waits)
        batch->request.tier = MIN(batch->request.tier, TIER_BEGUN);
    return &batch->pool;
}

WorkLeft batches_work_left(const Batches *batches, const SchedTask *task)
{
    WorkLeft left = {.batch_has_tests = task->batch->pool.left > 0};
    for (GSList *link = batches->of[task->suite].batches; link; link = link->next) {
        const Batch *batch = link->data;
        for (GList *in = batch->pool.leases.head; in && !is_extra(batch); in = in->next) {
            const Lease *lease = in->data;
            left.has_task_at_work |= lease->stage <= LEASE_RUNNING || lease->assigned.count;
        }
    }
    return left;
}

/* What free slots need to know */

const SlotRequest *batches_request(const Batch *batch)
{
    return &batch->request;
}

const GList *batches_joinable(const Batches *batches)
{
    return batches->joinable.head;
}

bool batches_is_joinable(const Batch *batch)
{
    return batch->joinable.data != NULL;
}

Outlook batches_outlook(const Batches *batches, const Batch *batch, int64_t now_ms)
{
    uint32_t suite = batch->request.suite;
    Outlook outlook =
        outlook_of(&batch->pool, estimate_load_us(batches->in.estimates, suite), now_ms);
    outlook.worth_joining &= !is_unsplit(batches, batch) && !batch->waits &&
                             !batch->request.spec->process_per_test &&
                             !retry_futile_tasks(batches->in.retries, suite) &&
                             !retry_load_failed_on(batches->in.retries, suite);
    return outlook;
}

int64_t batches_left_ms(const Batches *batches, int64_t now_ms)
{
    uint32_t slots = cluster_slots(batches->in.cluster);
    if (!slots || !estimate_has_data(batches->in.estimates))
        return -1;
    double us = estimate_not_begun_us(batches->in.estimates), longest_us = 0;
    for (GList *link = batches->joinable.head; link; link = link->next) {
        double work_us = batches_outlook(batches, link->data, now_ms).work_us;
        us += work_us * batches_request(link->data)->width;
        if (is_unsplit(batches, link->data))
            longest_us = MAX(longest_us, work_us);
    }
    return (int64_t)(MAX(us / slots, longest_us) / 1e3);
}

const GSList *batches_of_suite(const Batches *batches, uint32_t suite)
{
    return batches->of[suite].batches;
}

BatchWork batches_work(const Batches *batches, const Batch *batch, int64_t now_ms)
{
    const TestPool *pool = &batch->pool;
    double loads = batch->request.spec->process_per_test ? pool->left : !pool->leases.length;
    return (BatchWork){.us = batches_outlook(batches, batch, now_ms).work_us +
                             loads * estimate_load_us(batches->in.estimates, batch->request.suite),
                       .is_divisible = !is_unsplit(batches, batch) && pool->left > 1};
}
