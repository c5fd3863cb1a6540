#include "runner/sched/retry/health.h"

#include "runner/sched/base/tuning.h"

typedef struct {
    uint32_t suite, test;
} Strike;

typedef struct {
    /* Since its latest pass. */
    uint32_t failures, failed_suites, last_failed_suite;
    uint64_t passes_before;  /* Health.passes at the first of those failures. */
    int64_t paused_until_ms; /* 0 if it is not paused. */

    /* Since it was last probed. */
    uint32_t strikes, struck_suites;
    Strike latest[PROBES]; /* A ring. */
    bool probing;
    uint32_t failed_probes;

    uint32_t backoff; /* The strikes that it takes are doubled this many times. */
} ComponentHealth;

struct Health {
    const SuiteTable *suites;
    Cluster *cluster;
    ComponentHealth *components;
    GArray *orders; /* Of HealthOrder. */
    uint32_t n_paused;
    uint64_t passes, pause_changes;
};

Health *health_new(const SuiteTable *suites, Cluster *cluster)
{
    Health *health = g_new(Health, 1);
    *health = (Health){
        .suites = suites,
        .cluster = cluster,
        .components = g_new0(ComponentHealth, cluster_last_component(cluster) + 1),
        .orders = g_array_new(false, false, sizeof(HealthOrder)),
    };
    return health;
}

void health_free(Health *health)
{
    g_array_unref(health->orders);
    g_free(health->components);
    g_free(health);
}

bool health_next_order(Health *health, HealthOrder *order)
{
    if (!health->orders->len)
        return false;
    *order = g_array_index(health->orders, HealthOrder, 0);
    g_array_remove_index(health->orders, 0);
    return true;
}

static void update_trust(Health *health, uint32_t component)
{
    const ComponentHealth *its = &health->components[component];
    Trust trust = its->failures >= FAILING_STREAK ? TRUST_FAILING : TRUST_FULL;
    cluster_set_trust(health->cluster, component, its->paused_until_ms ? TRUST_PAUSED : trust);
}

/* An `until_ms` of 0 ends the pause. A pause that has begun is not prolonged. */
static void set_pause(Health *health, uint32_t component, int64_t until_ms)
{
    ComponentHealth *its = &health->components[component];
    if (!until_ms == !its->paused_until_ms)
        return;
    its->paused_until_ms = until_ms;
    health->n_paused += until_ms ? 1 : -1;
    health->pause_changes++;
    update_trust(health, component);
}

bool health_end_pauses(Health *health, int64_t until_ms)
{
    uint32_t before = health->n_paused, last = cluster_last_component(health->cluster);
    for (uint32_t component = 1; health->n_paused && component <= last; component++) {
        if (health->components[component].paused_until_ms <= until_ms)
            set_pause(health, component, 0);
    }
    return health->n_paused < before;
}

uint64_t health_pause_changes(const Health *health)
{
    return health->pause_changes;
}

static void forget_failures(Health *health, uint32_t component)
{
    ComponentHealth *its = &health->components[component];
    its->failures = its->failed_suites = 0;
    update_trust(health, component);
    if (!its->probing)
        set_pause(health, component, 0);
}

/* A probe runs at any time and in one given place. A suite cannot that is ordered among others, has
 * a place of its own, or spans several. */
static bool can_probe_with(const Health *health, uint32_t index)
{
    const SuiteStanding *suite = suites_get(health->suites, index);
    const Tf__Needs *needs = suite->spec->needs;
    return suite->spec->retries && !suite->has_followers && !suite->spec->n_after &&
           !suite->spec->n_prerequisites && !*needs->node && !*needs->group && needs->nodes <= 1;
}

static void note_failure(Health *health, const SchedTask *task, int64_t now_ms)
{
    uint32_t component = task->booking.component;
    ComponentHealth *its = &health->components[component];
    cluster_note_failure(health->cluster, &task->booking);
    its->failures++;
    update_trust(health, component);
    /* A retry that fails says more about the test than about the component. */
    if (!can_probe_with(health, task->suite) || task->booking.demand->n_avoid)
        return;
    if (!its->failed_suites)
        its->passes_before = health->passes;
    its->failed_suites += !its->failed_suites || task->suite != its->last_failed_suite;
    its->last_failed_suite = task->suite;
    /* If nothing passes anywhere, the build is at fault. */
    if (its->failed_suites >> its->backoff >= PROBE_SUITES && health->passes > its->passes_before)
        set_pause(health, component, now_ms + PAUSE_MS);
}

void health_note_result(Health *health, const SchedTask *task, const Tf__Attempt *attempt,
                        int64_t now_ms)
{
    if (retry_lacked_memory(task, attempt))
        return;
    if (attempt->phase == TF__PHASE__LOAD || retry_attempt_shows(attempt) == SHOWS_FAILURE) {
        note_failure(health, task, now_ms);
    } else if (attempt->outcome == TF__OUTCOME__PASSED) { /* A broken GPU can fail as expected. */
        health->passes++;
        forget_failures(health, task->booking.component);
    }
}

static void order_probe(Health *health, uint32_t component, int64_t now_ms)
{
    ComponentHealth *its = &health->components[component];
    Strike strike = its->latest[its->failed_probes];
    HealthOrder order = {HEALTH_PROBE, component, strike.suite, strike.test, NULL};
    g_array_append_val(health->orders, order);
    its->probing = true;
    set_pause(health, component, now_ms + PAUSE_MS);
}

static void add_strike(Health *health, uint32_t component, Strike strike, int64_t now_ms)
{
    ComponentHealth *its = &health->components[component];
    bool new_suite = true;
    for (uint32_t i = 0; i < MIN(its->strikes, PROBES); i++)
        new_suite &= its->latest[i].suite != strike.suite;
    its->struck_suites += new_suite;
    its->latest[its->strikes++ % PROBES] = strike;
    if (its->strikes >> its->backoff >= PROBE_STRIKES ||
        its->struck_suites >> its->backoff >= PROBE_SUITES)
        order_probe(health, component, now_ms);
    else
        set_pause(health, component, 0);
}

void health_note_retry(Health *health, const SchedTask *task, uint32_t test, uint32_t failed_on,
                       AttemptShows shows, int64_t now_ms)
{
    if (!failed_on || cluster_booking_uses(health->cluster, &task->booking, failed_on))
        return;
    if (shows == SHOWS_FAILURE)
        forget_failures(health, failed_on);
    else if (shows == SHOWS_PASS && !health->components[failed_on].probing &&
             !cluster_is_drained(health->cluster, failed_on) && can_probe_with(health, task->suite))
        add_strike(health, failed_on, (Strike){task->suite, test}, now_ms);
}

static bool drain(Health *health, uint32_t component, const char *reason)
{
    if (!cluster_drain(health->cluster, component))
        return false;
    HealthOrder order = {.kind = HEALTH_DRAIN, .component = component, .reason = g_strdup(reason)};
    g_array_append_val(health->orders, order);
    return true;
}

void health_note_probe(Health *health, uint32_t component, bool failed, int64_t now_ms)
{
    ComponentHealth *its = &health->components[component];
    if (failed && ++its->failed_probes < PROBES) {
        order_probe(health, component, now_ms);
        return;
    }
    if (failed) {
        g_autofree char *reason =
            g_strdup_printf("%u tests failed there and passed elsewhere, and all %d that "
                            "were tried there once more failed again",
                            its->strikes, PROBES);
        if (drain(health, component, reason) && !cluster_node_has_gpus(health->cluster, component))
            drain(health, cluster_node_of(health->cluster, component),
                  "each of its GPUs is out of use");
    }
    its->backoff = MIN(its->backoff + 1, 16); /* The bound keeps the shifts defined. */
    its->strikes = its->struck_suites = its->failed_probes = 0;
    its->probing = false;
    forget_failures(health, component);
}
