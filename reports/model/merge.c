/* Laying reruns over the run that they repeat. The records of a rerun are translated into the
 * numbers and the clock of the first run, and then go through the same fold as its own. */
#include "reports/model/fold.h"

#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "reports/model/align.h"
#include "reports/model/lineage.h"
#include "reports/model/repeat.h"

#include <string.h>

typedef struct {
    Run *run;
    GArray *suites; /* Of Repeated, in the order of the rerun's plan. */
    bool planned;
    bool follows_cut;       /* Its parent is not complete. */
    Tf__Environment *build; /* That of the runs before it, or NULL. */
    uint32_t task_offset;
    int64_t clock_offset_ms;
} Layer;

static void repeated_clear(void *item)
{
    g_clear_pointer(&((Repeated *)item)->tests, g_array_unref);
}

/* The verdict follows the latest tolerance and gate; the selection stays the first run's. */
static void take_tolerance(Tf__Settings *settings, Tf__Settings *latest)
{
    Tf__Settings first = *settings;
    settings->max_failed = latest->max_failed;
    settings->known_failures = latest->known_failures;
    settings->n_known_failures = latest->n_known_failures;
    if (*settings->baseline && *latest->baseline) {
        message_set(&settings->baseline, latest->baseline);
        message_set(&settings->baseline_id, latest->baseline_id);
    }
    settings->fail_on = latest->fail_on;
    settings->n_fail_on = latest->n_fail_on;
    latest->fail_on = first.fail_on;
    latest->n_fail_on = first.n_fail_on;
    latest->known_failures = first.known_failures;
    latest->n_known_failures = first.n_known_failures;
}

/* A log may name a suite without its variants. If all run again, the first takes its place. */
static const RunSuite *find_first_time(const Run *run, const Tf__Plan *plan, const Tf__Suite *spec)
{
    const RunSuite *suite = run_find_suite(run, spec->name);
    if (suite || run->knows.tests)
        return suite;
    suite = run_find_suite(run, suite_own_name(spec));
    return suite && !repeat_has_suite(plan, suite->name) && !repeat_may_lack_variants(plan, spec)
               ? suite
               : NULL;
}

static Repeated lay_suite(Run *run, const Tf__Plan *plan, const Tf__Suite *spec)
{
    const RunSuite *suite = find_first_time(run, plan, spec);
    Repeated repeated = {
        .index = (uint32_t)(suite ? (size_t)(suite - run->suites) : run->plan->n_suites),
        .whole = repeat_is_whole(run, suite ? suite->spec : spec, plan, spec),
    };
    if (!suite) {
        MESSAGE_APPEND(run->plan, suites, message_copy(spec));
        return repeated;
    }
    if (strcmp(suite->name, spec->name) != 0) {
        fold_rename_suite(run, repeated.index, spec->name);
        message_set(&run->plan->suites[repeated.index]->variant, spec->variant);
    }
    if (repeated.whole && repeat_has_fixture_users(run, plan, suite))
        run->fold->suites[repeated.index].whole_source = (uint8_t)run->n_reruns;
    return repeated;
}

static bool lay_plan(Layer *layer, Tf__Plan *plan, GError **error)
{
    Run *run = layer->run;
    if (layer->planned)
        return fail(error, "there is a second plan");
    if (run->n_suites + plan->n_suites > LIMIT_SUITES)
        return fail(error, "the plans have more than %d suites", LIMIT_SUITES);
    layer->planned = true;
    /* What the parent has lost may be a failure that this rerun does not make up for. */
    if (layer->follows_cut && run->n_records < plan->parent_records && !run->damage)
        run->damage =
            g_strdup_printf("%s: the journal has lost records since it was rerun",
                            g_array_index(run->fold->sources, Source, run->n_reruns - 1).folder);
    align_suites(run, plan);
    run->knows.tree = run->knows.machine = true;
    if (!plan->settings)
        plan->settings = message_new(&tf__settings__descriptor);

    for (size_t i = 0; i < plan->n_suites; i++) {
        Repeated repeated = lay_suite(run, plan, plan->suites[i]);
        g_array_append_val(layer->suites, repeated);
    }
    repeat_compare_sources(run, plan);
    fold_adopt_suites(run);
    message_set(&run->plan->id, plan->id);
    take_tolerance(run->plan->settings, plan->settings);
    return true;
}

static Repeated *find_repeated(const Layer *layer, uint32_t suite, GError **error)
{
    if (suite < layer->suites->len)
        return &g_array_index(layer->suites, Repeated, suite);
    fail(error, "a record is about suite %u, but the plan has %u", suite, layer->suites->len);
    return NULL;
}

static bool match_tests(Run *run, RunSuite *suite, const Tf__TestList *list, GArray *indices,
                        GError **error)
{
    uint32_t count = suite->n_tests = suite->n_listed;
    g_autofree uint32_t *found = g_new(uint32_t, list->n_names);
    for (size_t i = 0; i < list->n_names; i++) {
        const RunTest *test = run_find_test(run, suite, list->names[i]);
        found[i] = test ? (uint32_t)(test - suite->tests) : count++;
    }
    if (!fold_resize_tests(run, suite, count, error))
        return false;
    for (size_t i = 0; i < list->n_names; i++) {
        RunTest *test = &suite->tests[found[i]];
        g_array_append_val(indices, found[i]);
        test->fingerprint = i < list->n_fingerprints ? list->fingerprints[i] : 0;
        if (!test->name)
            test->name = g_string_chunk_insert(run->fold->strings, list->names[i]);
    }
    return true;
}

static bool lay_test_list(Layer *layer, const Tf__TestList *list, bool more, GError **error)
{
    Repeated *repeated = find_repeated(layer, list->suite, error);
    if (!repeated)
        return false;
    if (more != (repeated->tests != NULL))
        return fail(error, "suite %u has %s list of tests", list->suite, more ? "no" : "a second");

    Run *run = layer->run;
    RunSuite *suite = &run->suites[repeated->index];
    if (!more) {
        repeated->tests = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        run->fold->suites[repeated->index].any_ended = false;
    }
    bool had_tests = suite->hash && suite->n_listed > 0;
    size_t collected = (size_t)suite->n_listed + suite->unsampled;
    if (!match_tests(run, suite, list, repeated->tests, error))
        return false;
    if (!more && (repeated->whole || list->unsampled > 0))
        collected = list->n_names + list->unsampled;
    suite->unsampled = (uint32_t)(collected - MIN(collected, suite->n_listed));

    /* Some tests of a suite that never listed any before say nothing of the others. */
    if (repeated->whole || (had_tests && run->knows.tests)) {
        run->fold->suites[repeated->index].load.final = false;
        suite->hash = g_string_chunk_insert(run->fold->strings, list->hash);
    }
    return true;
}

static bool move_suite(const Layer *layer, uint32_t *suite, GError **error)
{
    const Repeated *repeated = find_repeated(layer, *suite, error);
    if (repeated)
        *suite = repeated->index;
    return repeated != NULL;
}

static void move_task(const Layer *layer, uint32_t *task)
{
    if (*task)
        *task += layer->task_offset;
}

static void move_time(const Layer *layer, int64_t *at_ms)
{
    *at_ms = MIN(*at_ms, INT64_MAX - layer->clock_offset_ms) + layer->clock_offset_ms;
}

static bool move_test(const Repeated *repeated, uint32_t *test, GError **error)
{
    if (!repeated->tests || *test >= repeated->tests->len)
        return fail(error, "a record is about test %u, which its suite does not have", *test);
    *test = g_array_index(repeated->tests, uint32_t, *test);
    return true;
}

static bool move_blame(const Layer *layer, Tf__Blame *blame, GError **error)
{
    const Repeated *repeated = find_repeated(layer, blame->suite, error);
    if (!repeated || !move_test(repeated, &blame->test, error))
        return false;
    for (size_t i = 0; i < blame->n_culprits; i++)
        if (!move_test(repeated, &blame->culprits[i], error))
            return false;
    blame->suite = repeated->index;
    move_task(layer, &blame->task);
    return true;
}

static bool move_attempt(const Layer *layer, Tf__Attempt *attempt, GError **error)
{
    const Repeated *repeated = find_repeated(layer, attempt->suite, error);
    if (!repeated)
        return false;
    if (attempt->phase == TF__PHASE__TEST && !move_test(repeated, &attempt->test, error))
        return false;
    /* A load that is tried again does not undo an earlier run's failure to load. */
    if (attempt->phase == TF__PHASE__LOAD && !repeated->whole)
        attempt->final |= layer->run->fold->suites[repeated->index].load.final;
    attempt->suite = repeated->index;
    move_task(layer, &attempt->task);
    return true;
}

static bool move_record(const Layer *layer, Tf__Record *record, GError **error)
{
    switch ((int)record->kind_case) {
    case TF__RECORD__KIND_SESSION:
        move_time(layer, &record->session->started_at_ms);
        return true;
    case TF__RECORD__KIND_TASK:
        move_task(layer, &record->task->id);
        move_time(layer, &record->task->started_at_ms);
        return move_suite(layer, &record->task->suite, error);
    case TF__RECORD__KIND_TASK_LOADED:
        move_task(layer, &record->task_loaded->task);
        return true;
    case TF__RECORD__KIND_TASK_ENDED:
        move_task(layer, &record->task_ended->task);
        move_time(layer, &record->task_ended->ended_at_ms);
        return true;
    case TF__RECORD__KIND_ATTEMPT:
        return move_attempt(layer, record->attempt, error);
    case TF__RECORD__KIND_TRIAL:
        return move_attempt(layer, record->trial, error);
    case TF__RECORD__KIND_BLAME:
        return move_blame(layer, record->blame, error);
    case TF__RECORD__KIND_CLOSE:
        move_time(layer, &record->close->closed_at_ms);
        return true;
    case TF__RECORD__KIND_TALLY:
        return fail(error, "a rerun has counts from a log");
    default:
        return true;
    }
}

static bool lay_record(void *context, Tf__Record *record, JournalPlace place, GError **error)
{
    Layer *layer = context;
    if (record->kind_case != TF__RECORD__KIND__NOT_SET) {
        layer->run->complete = false;
        layer->run->resumable = true;
    }
    if (record->kind_case == TF__RECORD__KIND_PLAN)
        return lay_plan(layer, record->plan, error);
    if (record->kind_case == TF__RECORD__KIND_TEST_LIST)
        return lay_test_list(layer, record->test_list, false, error);
    if (record->kind_case == TF__RECORD__KIND_MORE_TESTS)
        return lay_test_list(layer, record->more_tests, true, error);
    if (record->kind_case == TF__RECORD__KIND_ENVIRONMENT)
        repeat_compare_build(layer->run, layer->build, record->environment);
    return move_record(layer, record, error) && run_apply(layer->run, record, place, error);
}

/* Until the last rerun is in, `passed_on_rerun` says only that the test failed before one. */
static void remember_failures(Run *run)
{
    for (uint32_t i = 0; i < run->n_suites; i++) {
        RunSuite *suite = &run->suites[i];
        run->fold->suites[i].failed_before |= run_suite_failed(suite);
        run->fold->suites[i].end_owed |= suite->end_unseen && suite->state == SUITE_PENDING;
        for (uint32_t j = 0; j < suite->n_listed; j++)
            suite->tests[j].passed_on_rerun |= suite->tests[j].fails;
    }
}

static void mark_passed_on_rerun(Run *run)
{
    for (uint32_t i = 0; i < run->n_suites; i++)
        for (uint32_t j = 0; j < run->suites[i].n_listed; j++)
            run->suites[i].tests[j].passed_on_rerun &= !run->suites[i].tests[j].fails;
}

/* A rerun does not wait for the end of a suite that has lost tests. If earlier results stand for
 * those, the whole needs that end after all. Returns whether there is such a suite. */
static bool owe_unseen_ends(Run *run)
{
    bool any = false;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const RunSuite *suite = &run->suites[i];
        for (uint32_t j = 0; suite->end_unseen && j < suite->n_listed; j++) {
            const RunAttempt *last = suite->tests[j].last;
            if (last && last->source == run->n_reruns && last->outcome == TF__OUTCOME__NOT_RUN)
                any = run->fold->suites[i].end_owed = true;
        }
    }
    return any;
}

static bool lay_rerun(Run *run, const char *folder, GError **error)
{
    remember_failures(run);
    run->n_reruns++;
    g_array_append_vals(run->fold->sources, &(Source){.folder = g_strdup(folder)}, 1);

    g_autoptr(GArray) suites = g_array_new(FALSE, FALSE, sizeof(Repeated));
    g_array_set_clear_func(suites, repeated_clear);
    const RunTask *latest = run->tasks->len ? run->tasks->pdata[run->tasks->len - 1] : NULL;
    g_autoptr(Tf__Environment) build =
        run->environments->len ? message_copy(run->environments->pdata[0]) : NULL;
    Layer layer = {
        .build = build,
        .follows_cut = !run->complete,
        .run = run,
        .suites = suites,
        .task_offset = latest ? latest->id : 0,
        .clock_offset_ms = (run->elapsed_us + 999) / 1000,
    };
    if (!fold_journal(run, folder, lay_record, &layer, error))
        return false;
    for (guint i = 0; i < suites->len; i++)
        repeat_conclude(run, &g_array_index(suites, Repeated, i));

    /* It compares the rerun alone. */
    g_clear_pointer(&run->comparison, message_free);
    run_settle(run);
    return true;
}

/* Reruns can finish what an earlier run left, unless that is a log with unknown gaps. */
static void check_all_finished(Run *run, bool is_partial_log)
{
    bool finished = !is_partial_log;
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        finished &=
            fold_suite_finished(run, suite) && !run->fold->suites[suite - run->suites].end_owed;
    if (run->complete && !finished) {
        run->complete = false;
        run->stop_reason = is_partial_log ? "the log that it began with is partial"
                                          : "no rerun has finished what the first run left";
    }
}

Run *load_with_parents(const char *folder, GError **error)
{
    g_autoptr(GPtrArray) folders = lineage_of(folder, error);
    g_autoptr(Run) run = folders ? load_alone(folders->pdata[folders->len - 1], error) : NULL;
    if (!run || folders->len == 1)
        return g_steal_pointer(&run);

    bool is_partial_log = !run->knows.tests && !run->complete, any_cut = false;
    for (guint i = folders->len - 1; i > 0; i--) {
        any_cut |= !run->complete;
        if (!lay_rerun(run, folders->pdata[i - 1], error))
            return NULL;
        any_cut |= owe_unseen_ends(run);
    }
    if (any_cut)
        check_all_finished(run, is_partial_log);
    mark_passed_on_rerun(run);
    g_free(run->folder);
    run->folder = g_strdup(folder);
    run_settle(run);
    return g_steal_pointer(&run);
}
