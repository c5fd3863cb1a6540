/* health.c - finds nodes and GPUs that fail tests which pass elsewhere.
 *
 * A flaky test also fails in one place and passes in the next. So such tests are only witnesses:
 * when a site has enough, some run there once more, and it is drained if they all fail again.
 */
#include "runner/sched/state.h"

enum {
    /* A site goes on trial for this many witnesses, or for witnesses from this many suites. Each
     * acquittal doubles both. */
    TRIAL_TESTS = 6,
    TRIAL_SUITES = 3,
    HEARINGS = 3, /* The witnesses that must fail again. */

    SUSPECT_FAILURES = 3, /* In a row. */

    /* A site that is on trial, or has passed nothing in enough suites for one, gets no new work
     * until that is settled, or for this long at most. */
    REST_MS = 30 * 1000,
};

typedef struct {
    Suite *suite;
    uint32_t test;
} Witness;

typedef struct {
    /* Since its latest pass. */
    uint32_t failures, failed_suites;
    const Suite *failed_suite;
    uint64_t passes_before; /* Health.passes at the first of those failures. */
    int64_t rests_until_ms; /* 0 if it does not rest. */

    /* Since its latest trial. */
    uint32_t tests, suites;
    Witness witnesses[HEARINGS]; /* The latest, in a ring. */
    uint32_t acquittals;
    bool on_trial;
    uint32_t failed_again;
} Record;

struct Health {
    Record *records; /* By site. */
    uint32_t n_resting;
    uint64_t passes;
};

Health *health_new(const Cluster *cluster)
{
    Health *health = g_new0(Health, 1);
    health->records = g_new0(Record, cluster_last_site(cluster) + 1);
    return health;
}

void health_free(Health *health)
{
    g_free(health->records);
    g_free(health);
}

static void update_trust(Sched *sched, uint32_t site)
{
    const Record *record = &sched->health->records[site];
    SiteTrust awake = record->failures >= SUSPECT_FAILURES ? SITE_SUSPECT : SITE_TRUSTED;
    cluster_set_trust(sched->cluster, site, record->rests_until_ms ? SITE_RESTING : awake);
}

static void set_resting(Sched *sched, uint32_t site, bool resting)
{
    Record *record = &sched->health->records[site];
    if (resting == (record->rests_until_ms != 0))
        return;
    record->rests_until_ms = resting ? sched->now_ms + REST_MS : 0;
    sched->health->n_resting += resting ? 1 : -1;
    update_trust(sched, site);
    sched->changed = true;
}

bool health_wake(Sched *sched, bool all)
{
    Health *health = sched->health;
    uint32_t before = health->n_resting;
    for (uint32_t site = 1; health->n_resting && site <= cluster_last_site(sched->cluster);
         site++) {
        if (all || health->records[site].rests_until_ms <= sched->now_ms)
            set_resting(sched, site, false);
    }
    return health->n_resting < before;
}

static void clear_suspicion(Sched *sched, uint32_t site)
{
    Record *record = &sched->health->records[site];
    record->failures = record->failed_suites = 0;
    record->failed_suite = NULL;
    update_trust(sched, site);
    if (!record->on_trial)
        set_resting(sched, site, false);
}

/* A suite that is ordered among others cannot run again at just any time. */
static bool can_testify(const Suite *suite)
{
    const SchedSuite *spec = suite->spec;
    return spec->retries && !suite->followers && !spec->n_after && !spec->n_prerequisites;
}

void health_note_pass(Sched *sched, const SchedTask *task)
{
    sched->health->passes++;
    clear_suspicion(sched, task->booking.site);
}

void health_note_failure(Sched *sched, const SchedTask *task)
{
    Health *health = sched->health;
    Record *record = &health->records[task->booking.site];
    const Suite *suite = task->batch->suite;
    cluster_note_failure(sched->cluster, &task->booking);
    record->failures++;
    update_trust(sched, task->booking.site);
    /* A failed retry speaks against the test. */
    if (!can_testify(suite) || task->line->demand.n_avoid)
        return;
    if (!record->failed_suites)
        record->passes_before = health->passes;
    record->failed_suites += suite != record->failed_suite;
    record->failed_suite = suite;
    /* If nothing passes anywhere, the build is at fault. */
    if (record->failed_suites >> record->acquittals >= TRIAL_SUITES &&
        health->passes > record->passes_before)
        set_resting(sched, task->booking.site, true);
}

static void call_witness(Sched *sched, uint32_t site)
{
    const Record *record = &sched->health->records[site];
    Witness witness = record->witnesses[record->failed_again];
    Suite *suite = witness.suite;
    Demand demand = {.needs = suite->spec->needs, .only_site = site};
    if (witness.test != LOAD_AS_TEST) {
        demand.alone = suite->flags[witness.test] & TEST_ALONE;
        /* The test may have been given more GPUs since it failed on this one. */
        if (site == cluster_node_site(sched->cluster, site))
            demand.gpus = suite->history[witness.test].gpus;
    }
    Batch *batch = batch_new(sched, suite, &demand, TIER_TRIAL);
    if (witness.test == LOAD_AS_TEST)
        batch->left = 1;
    else
        batch_add(batch, witness.test);
    batch_update(sched, batch);
    set_resting(sched, site, true);
}

void health_note_retry(Sched *sched, const SchedTask *task, uint32_t test, uint32_t site,
                       bool passed)
{
    Record *record = &sched->health->records[site];
    Suite *suite = task->batch->suite;
    if (cluster_booking_uses(sched->cluster, &task->booking, site))
        return;
    if (!passed) {
        clear_suspicion(sched, site);
        return;
    }
    if (record->on_trial || cluster_is_drained(sched->cluster, site) || !can_testify(suite))
        return;

    bool new_suite = true;
    for (uint32_t i = 0; i < MIN(record->tests, HEARINGS); i++)
        new_suite &= record->witnesses[i].suite != suite;
    record->suites += new_suite;
    record->witnesses[record->tests++ % HEARINGS] = (Witness){suite, test};
    if (record->tests >> record->acquittals >= TRIAL_TESTS ||
        record->suites >> record->acquittals >= TRIAL_SUITES) {
        record->on_trial = true;
        call_witness(sched, site);
    } else {
        set_resting(sched, site, false);
    }
}

static bool drain(Sched *sched, uint32_t site, char *reason)
{
    g_ptr_array_add(sched->scratch, reason);
    if (!cluster_drain(sched->cluster, site))
        return false;
    Action action = {.kind = ACTION_DRAIN, .reason = reason};
    action.rank = cluster_site_rank(sched->cluster, site, &action.gpus);
    action.n_gpus = action.gpus != NULL;
    g_array_append_val(sched->actions, action);

    for (GList *link = sched->tasks.head; link; link = link->next) {
        SchedTask *task = link->data;
        if (cluster_booking_uses(sched->cluster, &task->booking, site) && !task->batch->trial_site)
            sched_task_cancel(sched, task);
    }
    return true;
}

static void convict(Sched *sched, uint32_t site)
{
    char *reason = g_strdup_printf("%u tests failed there and passed elsewhere, and all %d that "
                                   "were tried there once more failed again",
                                   sched->health->records[site].tests, HEARINGS);
    if (drain(sched, site, reason) && !cluster_node_has_gpus(sched->cluster, site))
        drain(sched, cluster_node_site(sched->cluster, site),
              g_strdup("each of its GPUs is out of use"));
}

void health_note_trial(Sched *sched, SchedTask *task, bool failed)
{
    uint32_t site = task->batch->trial_site;
    Record *record = &sched->health->records[site];
    if (!task->batch->left)
        return;
    batch_drop_tests(task->batch);
    if (failed && ++record->failed_again < HEARINGS) {
        call_witness(sched, site);
        return;
    }
    if (failed)
        convict(sched, site);
    record->acquittals = MIN(record->acquittals + 1, 16);
    record->tests = record->suites = record->failed_again = 0;
    record->on_trial = false;
    clear_suspicion(sched, site);
}
