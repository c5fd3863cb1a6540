#include "runner/sched/retry/retry.h"

#include "proto/util/limits.h"
#include "reports/model/verdict.h"
#include "runner/sched/base/tuning.h"
#include "runner/sched/cluster/booking.h"

/* The attempts so far at one test, or at a suite's load. */
typedef struct {
    uint32_t failed_on; /* The component of its latest failure. */
    uint16_t gpus;      /* It skipped for want of this many. */
    uint8_t used : 7;   /* The tries that count against its retries. */
    uint8_t fails : 1;  /* It has a failure that nothing has cleared. */
    bool alone;         /* It lacked memory on a shared GPU. */
} Tries;

/* The crashes and timeouts in a row, on first tries. */
typedef struct {
    uint32_t count;
    uint32_t lowest, highest; /* Of the tests. */
    uint32_t first_on;        /* The component of the first. */
    bool moved;               /* Not all of them were there. */
} CrashStreak;

typedef struct {
    Tries *tests;    /* NULL until one of them has to run again. */
    Tries load;      /* Since the suite last loaded. */
    uint32_t futile; /* Tasks in a row that brought no result. */
    uint32_t reopenings;
    uint32_t n_alone; /* Its tests that lacked memory on a shared GPU. */
    bool stopped_sharing;

    CrashStreak crashes;
    enum { SHORTCUTS_TRUSTED, SHORTCUTS_DOUBTED, SHORTCUTS_ACQUITTED } shortcuts;
    uint32_t passes;
    bool survived; /* One of its tests has ended without a crash or timeout. */
} SuiteTries;

struct Retries {
    const SuiteTable *suites;
    const Cluster *cluster;
    SuiteTries *tries;
};

Retries *retry_new(const SuiteTable *suites, const Cluster *cluster)
{
    Retries *retries = g_new(Retries, 1);
    *retries = (Retries){suites, cluster, g_new0(SuiteTries, suites_totals(suites).suites)};
    return retries;
}

void retry_free(Retries *retries)
{
    for (uint32_t i = 0; i < suites_totals(retries->suites).suites; i++)
        g_free(retries->tries[i].tests);
    g_free(retries->tries);
    g_free(retries);
}

static const SchedSuite *spec_of(const Retries *retries, uint32_t suite)
{
    return suites_get(retries->suites, suite)->spec;
}

static Tries tries_of(const Retries *retries, uint32_t suite, uint32_t test)
{
    const Tries *tests = retries->tries[suite].tests;
    return tests ? tests[test] : (Tries){0};
}

static Tries *edit_tries(Retries *retries, uint32_t suite, uint32_t test)
{
    if (!retries->tries[suite].tests)
        retries->tries[suite].tests = g_new0(Tries, suites_get(retries->suites, suite)->count);
    return &retries->tries[suite].tests[test];
}

static bool could_have_gpus(const Retries *retries, uint32_t suite, uint32_t gpus)
{
    Demand more = {.needs = spec_of(retries, suite)->needs, .gpus = gpus};
    return booking_is_possible(retries->cluster, &more);
}

bool retry_may_reopen(const Retries *retries, uint32_t suite)
{
    return !suites_get(retries->suites, suite)->given_up &&
           retries->tries[suite].reopenings < MOST_REOPENINGS;
}

void retry_note_reopened(Retries *retries, uint32_t suite)
{
    g_clear_pointer(&retries->tries[suite].tests, g_free);
    retries->tries[suite].n_alone = 0;
    retries->tries[suite].reopenings++;
}

static void grant_whole_gpu(Retries *retries, uint32_t suite, uint32_t test)
{
    Tries *tries = edit_tries(retries, suite, test);
    retries->tries[suite].n_alone += !tries->alone;
    tries->alone = true;
}

void retry_restore(Retries *retries, uint32_t suite, uint32_t test, const SchedPast *past)
{
    if (past->lacked_memory)
        grant_whole_gpu(retries, suite, test);
    if (!past->failed_attempts && !past->gpus_wanted)
        return;
    Tries *tries = edit_tries(retries, suite, test);
    tries->fails = past->failed_attempts > 0;
    tries->used = MIN(past->failed_attempts, LIMIT_RETRIES);
    /* If this session lacks the GPUs, the test skips again, and that is final. */
    if (past->gpus_wanted && could_have_gpus(retries, suite, past->gpus_wanted))
        tries->gpus = past->gpus_wanted;
}

/* Whether a test runs again */

AttemptShows retry_attempt_shows(const Tf__Attempt *attempt)
{
    Evidence evidence = evidence_of_outcome(attempt->outcome, attempt->strict);
    Reason reason = verdict_of(&evidence).reason;
    if (reason == REASON_FAILURES)
        return SHOWS_FAILURE;
    return reason == REASON_CLEAN ? SHOWS_PASS : SHOWS_NEITHER;
}

bool retry_lacked_memory(const SchedTask *task, const Tf__Attempt *attempt)
{
    return attempt->lacked_memory && task->booking.sharers;
}

/* Counts a try that did not pass, and returns whether another follows. A try on a node or GPU that
 * has since been drained says nothing about the build, and does not count. */
static bool use_try(const Retries *retries, const SchedTask *task, Tries *tries)
{
    int allowed = (int)MIN(spec_of(retries, task->suite)->retries, LIMIT_RETRIES);
    bool refund =
        tries->used && tries->failed_on && cluster_is_drained(retries->cluster, tries->failed_on);
    tries->used = MIN(tries->used - refund, allowed) + 1;
    tries->fails = true;
    tries->failed_on = task->booking.component;
    return tries->used <= allowed || cluster_is_drained(retries->cluster, tries->failed_on);
}

/* Returns whether the attempt lacked something that the next can have, and notes it for
 * retry_next_attempt. Such an attempt uses no retry. */
static bool grant_more(Retries *retries, const SchedTask *task, uint32_t test,
                       const Tf__Attempt *attempt)
{
    if (retry_lacked_memory(task, attempt)) {
        grant_whole_gpu(retries, task->suite, test);
        return true;
    }
    uint32_t gpus = attempt->gpus_wanted;
    if (attempt->outcome != TF__OUTCOME__SKIPPED || spec_of(retries, task->suite)->needs->no_gpu ||
        gpus <= task->booking.n_gpus || gpus > UINT16_MAX ||
        !could_have_gpus(retries, task->suite, gpus))
        return false;
    edit_tries(retries, task->suite, test)->gpus = (uint16_t)gpus;
    return true;
}

TestDecision retry_decide_test(Retries *retries, const SchedTask *task, uint32_t test,
                               const Tf__Attempt *attempt)
{
    Tries before = tries_of(retries, task->suite, test);
    AttemptShows shows = retry_attempt_shows(attempt);
    /* A retry might not set up the fixture whose teardown failed, so its pass would mean nothing.
     */
    bool may_retry = spec_of(retries, task->suite)->retries && !attempt->shared_teardown &&
                     attempt->outcome != TF__OUTCOME__NOT_RUN;
    bool fails = shows == SHOWS_FAILURE || (before.fails && shows != SHOWS_PASS);

    bool again = grant_more(retries, task, test, attempt);
    if (!again && fails && may_retry)
        again = use_try(retries, task, edit_tries(retries, task->suite, test));
    return (TestDecision){
        .final = !again,
        .first_try = !before.fails,
        .failed_on = before.failed_on,
    };
}

/* Whether a suite goes on */

/* Whether the task is not where the suite's `first` crash was, or there is nowhere else to go. */
static bool is_elsewhere(const Cluster *cluster, const SchedTask *task, uint32_t first)
{
    uint32_t here = task->booking.component;
    Demand demand = *task->booking.demand;
    demand.avoid = &first;
    demand.n_avoid = 1;
    switch (booking_distance(cluster, &demand)) {
    case DISTANCE_OTHER_NODE:
        return cluster_node_of(cluster, here) != cluster_node_of(cluster, first);
    case DISTANCE_OTHER_GPU:
        return here != first || task->booking.n_gpus != 1;
    case DISTANCE_NONE:
        break;
    }
    return true;
}

static SuiteDecision give_up_for(char *reason)
{
    return (SuiteDecision){.give_up = true, .reason = reason};
}

static uint32_t crashes_allowed(const SuiteTries *tries)
{
    return CLAMP(tries->passes, LEAST_CRASHES, MOST_CRASHES);
}

static SuiteDecision stop_sharing(SuiteTries *tries)
{
    tries->stopped_sharing = true;
    return (SuiteDecision){.stop_sharing = true};
}

SuiteDecision retry_decide_suite(Retries *retries, const SchedTask *task,
                                 const Tf__Attempt *attempt, bool first_try)
{
    SuiteTries *tries = &retries->tries[task->suite];
    CrashStreak *streak = &tries->crashes;
    bool crashed =
        attempt->outcome == TF__OUTCOME__CRASHED || attempt->outcome == TF__OUTCOME__TIMED_OUT;
    tries->futile = 0;
    if (retry_lacked_memory(task, attempt)) {
        uint32_t tests = suites_get(retries->suites, task->suite)->count;
        return tries->n_alone >= tests_to_stop_sharing(tests) ? stop_sharing(tries)
                                                              : (SuiteDecision){0};
    }
    tries->passes += retry_attempt_shows(attempt) == SHOWS_PASS;
    tries->survived |= !crashed;
    if (!crashed)
        streak->count = 0;
    if (!crashed || !first_try || cluster_is_drained(retries->cluster, task->booking.component))
        return (SuiteDecision){0};

    if (!streak->count)
        *streak = (CrashStreak){.lowest = attempt->test, .first_on = task->booking.component};
    streak->count++;
    if (task->plain)
        tries->shortcuts = SHORTCUTS_ACQUITTED;
    else if (streak->count >= PLAIN_CRASHES && tries->shortcuts == SHORTCUTS_TRUSTED)
        tries->shortcuts = SHORTCUTS_DOUBTED;
    streak->lowest = MIN(streak->lowest, attempt->test);
    streak->highest = MAX(streak->highest, attempt->test);
    streak->moved |= is_elsewhere(retries->cluster, task, streak->first_on);
    /* The suite moves first, so that one bad node or GPU cannot get tests given up. */
    if (!streak->moved && streak->count >= SCATTER_CRASHES / 2)
        return (SuiteDecision){.avoid = streak->first_on};
    if (streak->count < crashes_allowed(tries))
        return (SuiteDecision){0};
    /* Only tests between two crashes go, so neighbours that crash never take others with them. */
    return (SuiteDecision){
        .abandon = {streak->lowest, streak->highest - streak->lowest + 1},
        .no_retries = !tries->survived,
        .reason = g_strdup_printf("%u tests in a row crashed or timed out, and the tests between "
                                  "them were given up",
                                  streak->count),
    };
}

bool retry_wants_scatter(const Retries *retries, uint32_t suite)
{
    const SuiteTries *tries = &retries->tries[suite];
    /* A suite that may not be split may depend on its order, and keeps it for longer. */
    bool ordered = spec_of(retries, suite)->no_split;
    return tries->crashes.count >= (ordered ? crashes_allowed(tries) / 2 : SCATTER_CRASHES);
}

bool retry_wants_plain(const Retries *retries, uint32_t suite)
{
    return retries->tries[suite].shortcuts == SHORTCUTS_DOUBTED;
}

static SuiteDecision count_futile(Retries *retries, const SchedTask *task, WorkLeft left,
                                  const char *what)
{
    const SuiteStanding *suite = suites_get(retries->suites, task->suite);
    SuiteDecision decision = {0};
    if (suite->stage != STAGE_OPEN || (suite->listed && !left.batch_has_tests))
        return decision;
    uint32_t futile = ++retries->tries[task->suite].futile;
    if (futile >= MAX(MOST_FUTILE, suite->spec->retries + 1) && !left.has_task_at_work)
        decision = give_up_for(
            g_strdup_printf("the suite was given up after %u processes in a row %s", futile, what));
    decision.avoid = task->booking.component;
    return decision;
}

SuiteDecision retry_decide_failed_load(Retries *retries, const SchedTask *task,
                                       const Tf__Attempt *attempt, WorkLeft left)
{
    if (retry_lacked_memory(task, attempt))
        return stop_sharing(&retries->tries[task->suite]);
    bool again = use_try(retries, task, &retries->tries[task->suite].load);
    if (suites_get(retries->suites, task->suite)->listed)
        return count_futile(retries, task, left, "failed to load it");
    if (again || left.has_task_at_work)
        return (SuiteDecision){.avoid = task->booking.component};
    return give_up_for(NULL);
}

SuiteDecision retry_decide_silent_end(Retries *retries, const SchedTask *task, WorkLeft left)
{
    return count_futile(retries, task, left, "ended without running a test");
}

SuiteDecision retry_decide_time_limit(const Retries *retries, uint32_t suite, uint64_t spent_ms)
{
    uint64_t limit_ms = spec_of(retries, suite)->timeout_ms;
    if (suites_get(retries->suites, suite)->stage != STAGE_OPEN || !limit_ms || spent_ms < limit_ms)
        return (SuiteDecision){0};
    return give_up_for(g_strdup_printf("the suite was given up at its time limit of %g s",
                                       (double)limit_ms / 1e3));
}

uint32_t retry_load_failed_on(const Retries *retries, uint32_t suite)
{
    return retries->tries[suite].load.failed_on;
}

void retry_note_loaded(Retries *retries, uint32_t suite)
{
    retries->tries[suite].load = (Tries){0};
}

uint32_t retry_futile_tasks(const Retries *retries, uint32_t suite)
{
    return retries->tries[suite].futile;
}

/* Under what conditions a test runs */

static bool must_be_alone(const Retries *retries, uint32_t suite, uint32_t test)
{
    return retries->tries[suite].stopped_sharing || tries_of(retries, suite, test).alone ||
           suites_test_is_alone(retries->suites, suite, test);
}

NextAttempt retry_next_attempt(const Retries *retries, uint32_t suite, uint32_t test)
{
    Demand usual = {.needs = spec_of(retries, suite)->needs};
    Tries tries = tries_of(retries, suite, test);
    return (NextAttempt){
        .gpus = tries.gpus,
        /* A test that has skipped for want of GPUs was wrong about what it needs. */
        .gpus_up_to = tries.gpus ? 0 : suites_test_gpus_up_to(retries->suites, suite, test),
        .alone =
            booking_shares_gpus(retries->cluster, &usual) && must_be_alone(retries, suite, test),
        .suspect = suites_test_is_suspect(retries->suites, suite, test),
        .avoid = tries.failed_on,
    };
}

Demand retry_probe_demand(const Retries *retries, uint32_t suite, uint32_t test, uint32_t component)
{
    Demand demand = {.needs = spec_of(retries, suite)->needs, .only_on = component};
    if (test == LOAD_AS_TEST)
        return demand;
    demand.alone = must_be_alone(retries, suite, test);
    /* The test may have been given more GPUs since it failed, but a probe of one GPU has one. */
    if (component == cluster_node_of(retries->cluster, component))
        demand.gpus = tries_of(retries, suite, test).gpus;
    return demand;
}

bool retry_may_share(const Retries *retries, const Demand *all)
{
    const Cluster *cluster = retries->cluster;
    Demand one = *all;
    one.avoid = &all->avoid[all->n_avoid - 1];
    one.n_avoid = 1;
    if (booking_distance(cluster, all) < booking_distance(cluster, &one))
        return false;
    /* Many retries are worth splitting, so they keep half the slots. */
    return 2 * booking_reach(cluster, all) > booking_reach(cluster, &one);
}

void retry_note_round_planned(Retries *retries, uint32_t suite)
{
    SuiteTries *tries = &retries->tries[suite];
    tries->crashes.count = 0;
    /* A retry that passed for want of a shortcut would count as flaky, and blame nothing. */
    if (tries->shortcuts == SHORTCUTS_DOUBTED)
        tries->shortcuts = SHORTCUTS_TRUSTED;
}
