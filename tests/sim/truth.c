#include "tests/sim/truth.h"

#include "proto/outcome.h"

enum { EXIT_TEST = TRUTH_TESTS }; /* Stands for "(exit)" where a test's number is expected. */

typedef struct {
    uint32_t suite, test;
    Tf__Reply *reply;
    uint32_t before, after;
} Heard;

struct Truth {
    const Scenario *scenario;
    Tf__Plan *plan;
    const Truth *parent, *baseline;
    GArray *heard;
};

/* The ways to fail, as a set. An error and a failed assertion are one. */
enum { BY_FAILING = 1, BY_CRASHING = 2 };

typedef struct {
    bool collected, skipped, passed;
    unsigned fails; /* How, unless a pass has made up for it. */
    bool in_teardown;
} TestTruth;

typedef struct {
    TestTruth tests[TRUTH_TESTS];
    bool loaded; /* With all that the first run selected. */
    bool has_results, end_seen, crashed_at_exit;
} SuiteTruth;

static void heard_clear(void *heard)
{
    message_free(((Heard *)heard)->reply);
}

Truth *truth_new(const Scenario *scenario, Tf__Plan *plan, const Truth *parent,
                 const Truth *baseline)
{
    Truth *truth = g_new(Truth, 1);
    *truth = (Truth){scenario, plan, parent, baseline, g_array_new(false, false, sizeof(Heard))};
    g_array_set_clear_func(truth->heard, heard_clear);
    return truth;
}

void truth_free(Truth *truth)
{
    message_free(truth->plan);
    g_array_unref(truth->heard);
    g_free(truth);
}

const Tf__Plan *truth_plan(const Truth *truth)
{
    return truth->plan;
}

void truth_hear(Truth *truth, const Arrival *arrival, uint32_t before, uint32_t after)
{
    const Tf__Reply *reply = arrival->reply;
    /* A test whose result came too late, or was a probe's, still owes one. */
    if (reply->kind_case == TF__REPLY__KIND_RESULT &&
        reply->result->attempt->phase == TF__PHASE__TEST && before == after)
        return;
    Heard heard = {arrival->suite, arrival->test, message_copy(reply), before, after};
    g_array_append_val(truth->heard, heard);
}

void truth_cut(Truth *truth, uint32_t records)
{
    for (guint i = truth->heard->len; i-- > 0;) {
        const Heard *heard = &g_array_index(truth->heard, Heard, i);
        if (heard->before >= records)
            g_array_remove_index(truth->heard, i);
    }
}

/* One suite in one run */

/* What is known only within a run. */
typedef struct {
    bool whole;
    uint32_t retries;
    uint32_t failures[TRUTH_TESTS];
    bool listed[TRUTH_TESTS], answered[TRUTH_TESTS];
    bool loaded, has_tests, last_load_failed, crashed_at_exit;
    uint32_t last_task; /* It gave the latest result. */
    bool end_seen;
    GHashTable *loaded_tasks;
} RunTruth;

static void take_load(SuiteTruth *suite, RunTruth *run, const Tf__Loaded *loaded)
{
    run->loaded = true;
    run->has_tests |= loaded->list->n_names > 0;
    run->last_load_failed = false;
    g_hash_table_add(run->loaded_tasks, GUINT_TO_POINTER(loaded->load->task));
    for (size_t i = 0; i < loaded->list->n_names; i++) {
        uint32_t test = sim_number(loaded->list->names[i]);
        suite->tests[test].collected = run->listed[test] = true;
    }
}

static void take_test(const Truth *truth, TestTruth *test, RunTruth *run, const Heard *heard)
{
    const Tf__Attempt *attempt = heard->reply->result->attempt;
    uint32_t *failures = &run->failures[heard->test];
    run->answered[heard->test] = true;
    run->last_task = attempt->task;
    run->end_seen = false;

    if (attempt->outcome == TF__OUTCOME__SKIPPED) {
        bool could_run = attempt->gpus_wanted > 0 &&
                         attempt->gpus_wanted <= scenario_rank(truth->scenario, 0)->gpus;
        test->skipped |= !could_run;
        *failures += *failures > 0; /* It uses up a retry. */
    } else if (attempt->outcome != TF__OUTCOME__PASSED) {
        test->fails = attempt->outcome == TF__OUTCOME__CRASHED ? BY_CRASHING : BY_FAILING;
        test->in_teardown = attempt->shared_teardown;
        *failures += attempt->shared_teardown ? run->retries + 1 : 1;
    } else if (*failures <= run->retries && (run->whole || !test->in_teardown)) {
        *test = (TestTruth){.collected = true, .passed = true};
    }
}

static void take_heard(const Truth *truth, SuiteTruth *suite, RunTruth *run, const Heard *heard)
{
    const Tf__Reply *reply = heard->reply;
    if (reply->kind_case == TF__REPLY__KIND_LOADED) {
        take_load(suite, run, reply->loaded);
    } else if (reply->kind_case == TF__REPLY__KIND_ENDED && !reply->ended->cut_short) {
        uint32_t task = reply->ended->task;
        run->end_seen |= run->last_task
                             ? task == run->last_task
                             : g_hash_table_contains(run->loaded_tasks, GUINT_TO_POINTER(task));
    } else if (reply->kind_case == TF__REPLY__KIND_RESULT) {
        Tf__Phase phase = reply->result->attempt->phase;
        run->crashed_at_exit |= phase == TF__PHASE__EXIT;
        run->last_load_failed |= phase == TF__PHASE__LOAD;
        if (phase == TF__PHASE__TEST && reply->result->attempt->outcome != TF__OUTCOME__NOT_RUN)
            take_test(truth, &suite->tests[heard->test], run, heard);
    }
}

static const Tf__Suite *find_suite(const Tf__Plan *plan, uint32_t number)
{
    for (size_t i = 0; i < plan->n_suites; i++) {
        if (sim_number(plan->suites[i]->name) == number)
            return plan->suites[i];
    }
    return NULL;
}

static const char *filter_of(const Truth *truth)
{
    const Tf__Settings *settings = truth->plan->settings;
    return settings->n_framework_args ? settings->framework_args[1] : "";
}

static void lay_run(SuiteTruth *suite, uint32_t number, const Truth *truth, const Truth *first)
{
    const Tf__Suite *spec = find_suite(truth->plan, number);
    if (!spec)
        return;
    g_autoptr(GHashTable) loaded_tasks = g_hash_table_new(NULL, NULL);
    RunTruth run = {
        .whole =
            truth == first || (!spec->n_only && g_str_equal(filter_of(truth), filter_of(first))),
        .retries = spec->default_retries,
        .loaded_tasks = loaded_tasks,
    };
    for (guint i = 0; i < truth->heard->len; i++) {
        const Heard *heard = &g_array_index(truth->heard, Heard, i);
        if (heard->suite == number)
            take_heard(truth, suite, &run, heard);
    }

    /* An empty suite has nothing to show but a load that is seen to end. */
    run.loaded &= run.has_tests || run.end_seen || !run.last_load_failed;
    bool ran_through = run.whole && run.loaded && run.end_seen;
    for (uint32_t test = 0; test < TRUTH_TESTS; test++)
        ran_through &= run.answered[test] || !run.listed[test];
    suite->crashed_at_exit = run.crashed_at_exit || (suite->crashed_at_exit && !ran_through);
    suite->loaded |= run.whole && run.loaded;
    if (run.last_task)
        suite->end_seen = run.end_seen;
    else if (!suite->has_results || ran_through)
        suite->end_seen |= run.end_seen;
    suite->has_results |= run.last_task != 0;
}

/* Returns the suite as the runs from `first` to `last` leave it. */
static SuiteTruth suite_truth(uint32_t number, const Truth *first, const Truth *last)
{
    SuiteTruth suite = last == first ? (SuiteTruth){0} : suite_truth(number, first, last->parent);
    lay_run(&suite, number, last, first);
    return suite;
}

/* Judging */

static unsigned how_it_fails(const SuiteTruth *suite, uint32_t test)
{
    if (test != EXIT_TEST)
        return suite->tests[test].fails;
    return (suite->crashed_at_exit ? BY_CRASHING : 0) | (suite->end_seen ? 0 : BY_FAILING);
}

static unsigned known_ways(const Tf__Settings *settings, uint32_t suite, uint32_t test)
{
    unsigned ways = 0;
    for (size_t i = 0; i < settings->n_known_failures; i++) {
        const Tf__KnownFailure *entry = settings->known_failures[i];
        if (sim_number(entry->suite) != suite ||
            !g_str_equal(entry->test,
                         test == EXIT_TEST ? EXIT_TEST_NAME : sim_name('t', test).text))
            continue;
        ways |= g_str_equal(entry->outcome, "crashed") ? 0 : BY_FAILING;
        ways |= g_str_equal(entry->outcome, "failed") ? 0 : BY_CRASHING;
    }
    return ways;
}

/* Returns the number of the suite's failures that nothing forgives. */
static uint32_t count_failures(const SuiteTruth *suite, uint32_t number,
                               const Tf__Settings *settings, const Truth *baseline)
{
    SuiteTruth before = baseline ? suite_truth(number, baseline, baseline) : (SuiteTruth){0};
    uint32_t count = 0;
    for (uint32_t test = 0; test <= EXIT_TEST; test++) {
        unsigned forgiven = known_ways(settings, number, test);
        forgiven |= before.loaded ? how_it_fails(&before, test) : 0;
        count += (how_it_fails(suite, test) & ~forgiven) != 0;
    }
    return count;
}

static char *find_gap(const SuiteTruth *suite, uint32_t number)
{
    if (!suite->loaded)
        return g_strdup_printf("s%u never loaded as a whole", number);
    for (uint32_t i = 0; i < TRUTH_TESTS; i++) {
        const TestTruth *test = &suite->tests[i];
        if (test->collected && !test->skipped && !test->passed && !test->fails)
            return g_strdup_printf("s%u::t%u has no outcome", number, i);
    }
    return NULL;
}

char *truth_objection(const Truth *truth, bool merged)
{
    const Truth *first = truth;
    while (merged && first->parent)
        first = first->parent;
    const Tf__Settings *settings = truth->plan->settings;

    uint32_t failures = 0, ran = 0;
    for (size_t i = 0; i < first->plan->n_suites; i++) {
        uint32_t number = sim_number(first->plan->suites[i]->name);
        SuiteTruth suite = suite_truth(number, first, truth);
        char *gap = find_gap(&suite, number);
        if (gap)
            return gap;
        failures += count_failures(&suite, number, settings, truth->baseline);
        for (uint32_t test = 0; test < TRUTH_TESTS; test++)
            ran += suite.tests[test].passed || suite.tests[test].fails;
        ran += how_it_fails(&suite, EXIT_TEST) != 0;
    }
    if (failures > (truth->baseline ? 0 : settings->max_failed))
        return g_strdup_printf("%u failures are not forgiven", failures);
    return ran ? NULL : g_strdup("no test ran");
}

char *truth_objection_to_order(const Truth *truth)
{
    for (size_t i = 0; i < truth->plan->n_suites; i++) {
        const Tf__Suite *spec = truth->plan->suites[i];
        bool loaded = suite_truth(sim_number(spec->name), truth, truth).loaded;
        for (size_t j = 0; loaded && j < spec->n_prerequisites; j++) {
            uint32_t number = sim_number(spec->prerequisites[j]);
            SuiteTruth required = suite_truth(number, truth, truth);
            g_autofree char *gap = find_gap(&required, number);
            if (gap || count_failures(&required, number, truth->plan->settings, NULL))
                return g_strdup_printf("%s ran, though s%u had not passed", spec->name, number);
        }
    }
    return NULL;
}
