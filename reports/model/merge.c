/* Laying reruns over the run that they repeat. The records of a rerun are translated into the
 * numbers and the clock of the first run, and then go through the same fold as its own. */
#include "reports/model/fold.h"

#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "reports/model/align.h"
#include "reports/model/load.h"

#include <stdlib.h>
#include <string.h>

/* A suite of the rerun. */
typedef struct {
    uint32_t index; /* In the merged run, */
    GArray *tests;  /* and so are these, of uint32_t; NULL until it lists its tests. */
    bool whole;     /* Else only some of its tests run again. */
} Repeated;

typedef struct {
    Run *run;
    GArray *suites; /* Of Repeated, in the order of the rerun's plan. */
    bool planned;
    uint32_t task_offset;
    int64_t clock_offset_ms;
} Layer;

static void repeated_clear(void *item)
{
    g_clear_pointer(&((Repeated *)item)->tests, g_array_unref);
}

/* The verdict follows the latest tolerance; the selection stays the first run's. */
static void take_tolerance(Tf__Settings *settings, Tf__Settings *latest)
{
    Tf__Settings first = *settings;
    settings->max_failed = latest->max_failed;
    settings->known_failures = latest->known_failures;
    settings->n_known_failures = latest->n_known_failures;
    latest->known_failures = first.known_failures;
    latest->n_known_failures = first.n_known_failures;
}

static bool has_suite(const Tf__Plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->n_suites; i++)
        if (strcmp(plan->suites[i]->name, name) == 0)
            return true;
    return false;
}

/* A log may name a suite without its variants. The first that runs again takes its place. */
static const RunSuite *find_first_time(Run *run, const Tf__Plan *plan, const Tf__Suite *spec)
{
    const RunSuite *suite = run_find_suite(run, spec->name);
    if (suite || run->knows.tests)
        return suite;
    suite = run_find_suite(run, suite_own_name(spec));
    if (!suite || has_suite(plan, suite->name))
        return NULL;
    uint32_t index = (uint32_t)(suite - run->suites);
    fold_rename_suite(run, index, spec->name);
    message_set(&run->plan->suites[index]->variant, spec->variant);
    return suite;
}

static bool lay_plan(Layer *layer, Tf__Plan *plan, GError **error)
{
    Run *run = layer->run;
    if (layer->planned)
        return fail(error, "there is a second plan");
    if (run->n_suites + plan->n_suites > LIMIT_SUITES)
        return fail(error, "the plans have more than %d suites", LIMIT_SUITES);
    layer->planned = true;
    align_suites(run, plan);
    run->knows.tree = run->knows.machine = true;

    for (size_t i = 0; i < plan->n_suites; i++) {
        const RunSuite *suite = find_first_time(run, plan, plan->suites[i]);
        Repeated repeated = {
            .index = (uint32_t)(suite ? (size_t)(suite - run->suites) : run->plan->n_suites),
            .whole = plan->suites[i]->n_only == 0,
        };
        g_array_append_val(layer->suites, repeated);
        if (!suite)
            MESSAGE_APPEND(run->plan, suites, message_copy(plan->suites[i]));
    }
    fold_adopt_suites(run);
    message_set(&run->plan->id, plan->id);
    if (plan->settings)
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

static bool is_from_log(const Run *run, const RunTest *test)
{
    return !run->knows.tests && (!test->last || test->last->source == 0);
}

/* A log counts tests that it does not name, and may spell others in its own way. A suite that runs
 * again as a whole replaces both. */
static bool forget_log(Run *run, RunSuite *suite, const Tf__TestList *list, GError **error)
{
    g_clear_pointer(&run->fold->suites[suite - run->suites].unnamed.tally, message_free);
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < list->n_names; i++)
        g_hash_table_add(listed, list->names[i]);

    uint32_t kept = 0;
    for (uint32_t i = 0; i < suite->n_listed; i++) {
        const RunTest *test = &suite->tests[i];
        if (!is_from_log(run, test) || g_hash_table_contains(listed, test->name))
            suite->tests[kept++] = *test;
    }
    return fold_resize_tests(run, suite, kept, error);
}

static bool match_tests(Run *run, RunSuite *suite, const Tf__TestList *list, GArray *indices,
                        GError **error)
{
    uint32_t count = suite->n_tests = suite->n_listed;
    for (size_t i = 0; i < list->n_names; i++) {
        const RunTest *test = run_find_test(run, suite, list->names[i]);
        uint32_t index = test ? (uint32_t)(test - suite->tests) : count++;
        g_array_append_val(indices, index);
    }
    if (!fold_resize_tests(run, suite, count, error))
        return false;
    for (size_t i = 0; i < list->n_names; i++) {
        RunTest *test = &suite->tests[g_array_index(indices, uint32_t, i)];
        if (!test->name)
            test->name = g_string_chunk_insert(run->fold->strings, list->names[i]);
    }
    return true;
}

static bool lay_test_list(Layer *layer, const Tf__TestList *list, GError **error)
{
    Repeated *repeated = find_repeated(layer, list->suite, error);
    if (!repeated)
        return false;
    if (repeated->tests)
        return fail(error, "suite %u has a second list of tests", list->suite);

    Run *run = layer->run;
    RunSuite *suite = &run->suites[repeated->index];
    g_autoptr(GArray) indices = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    if (repeated->whole && !forget_log(run, suite, list, error))
        return false;
    if (!match_tests(run, suite, list, indices, error))
        return false;
    repeated->tests = g_steal_pointer(&indices);

    /* Some tests of a suite that never loaded before say nothing of the others. */
    if (repeated->whole || suite->hash) {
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

static bool move_attempt(const Layer *layer, Tf__Attempt *attempt, GError **error)
{
    const Repeated *repeated = find_repeated(layer, attempt->suite, error);
    if (!repeated)
        return false;
    if (attempt->phase == TF__PHASE__TEST) {
        if (!repeated->tests || attempt->test >= repeated->tests->len)
            return fail(error, "suite %u has no test %u", attempt->suite, attempt->test);
        attempt->test = g_array_index(repeated->tests, uint32_t, attempt->test);
    }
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
        return lay_test_list(layer, record->test_list, error);
    return move_record(layer, record, error) && run_apply(layer->run, record, place, error);
}

/* A suite that ran again from end to end without a fault has made up for those that it had. */
static void forgive_exit_faults(Run *run, const Repeated *repeated)
{
    RunTest *exit = &run->fold->suites[repeated->index].exit;
    if (!repeated->whole || !repeated->tests || !exit->last || exit->last->source == run->n_reruns)
        return;
    for (guint i = 0; i < repeated->tests->len; i++) {
        uint32_t index = g_array_index(repeated->tests, uint32_t, i);
        const RunAttempt *last = run->suites[repeated->index].tests[index].last;
        if (!last || last->source != run->n_reruns || last->outcome == TF__OUTCOME__NOT_RUN)
            return;
    }
    *exit = (RunTest){.name = exit->name};
}

/* Until the last rerun is in, `passed_on_rerun` says only that the test failed before one. */
static void remember_failures(Run *run)
{
    for (uint32_t i = 0; i < run->n_suites; i++) {
        RunSuite *suite = &run->suites[i];
        run->fold->suites[i].failed_before |= run_suite_failed(suite);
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

static bool lay_rerun(Run *run, const char *folder, GError **error)
{
    remember_failures(run);
    run->n_reruns++;
    g_array_append_vals(run->fold->sources, &(Source){.folder = g_strdup(folder)}, 1);

    g_autoptr(GArray) suites = g_array_new(FALSE, FALSE, sizeof(Repeated));
    g_array_set_clear_func(suites, repeated_clear);
    const RunTask *latest = run->tasks->len ? run->tasks->pdata[run->tasks->len - 1] : NULL;
    Layer layer = {
        .run = run,
        .suites = suites,
        .task_offset = latest ? latest->id : 0,
        .clock_offset_ms = (run->elapsed_us + 999) / 1000,
    };
    if (!fold_journal(run, folder, lay_record, &layer, error))
        return false;
    for (guint i = 0; i < suites->len; i++)
        forgive_exit_faults(run, &g_array_index(suites, Repeated, i));

    /* It compares the rerun alone. */
    g_clear_pointer(&run->comparison, message_free);
    run_settle(run);
    return true;
}

/* Reruns can finish what the first run left, unless that is a log with unknown gaps. */
static void check_first_run_finished(Run *run)
{
    bool finished = run->knows.tests;
    for (uint32_t i = 0; finished && i < run->n_suites; i++)
        finished = fold_suite_finished(run, &run->suites[i]);
    if (run->complete && !finished) {
        run->complete = false;
        run->stop_reason = !run->knows.tests ? "the log that it began with is partial"
                                             : "no rerun has finished what the first run left";
    }
}

static Tf__Plan *read_plan(const char *folder, GError **error)
{
    g_autoptr(JournalReader) reader = journal_reader_open(folder, error);
    if (!reader)
        return NULL;
    g_autoptr(GError) problem = NULL;
    g_autoptr(Tf__Record) record = journal_reader_next(reader, NULL, &problem);
    if (record && record->kind_case == TF__RECORD__KIND_PLAN)
        return g_steal_pointer(&record->plan);
    if (problem)
        fail(error, "%s: %s", folder, problem->message);
    else
        fail(error, "%s holds no run: its journal does not start with a plan", folder);
    return NULL;
}

static char *parent_folder(const char *folder, const char *parent_path)
{
    g_autofree char *path = g_path_is_absolute(parent_path)
                                ? g_strdup(parent_path)
                                : g_build_filename(folder, parent_path, NULL);
    char *resolved = realpath(path, NULL);
    return resolved ? resolved : g_steal_pointer(&path);
}

/* The folder, its parent, and so on up to the first run. */
static GPtrArray *find_lineage(const char *folder, GError **error)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(folders, g_strdup(folder));
    g_autoptr(Tf__Plan) plan = read_plan(folder, error);
    while (plan && *plan->parent_path) {
        g_autoptr(Tf__Plan) child = g_steal_pointer(&plan);
        const char *child_folder = g_ptr_array_index(folders, folders->len - 1);
        if (folders->len == MAX_SOURCES) {
            fail(error, "%s: its parents go round in a circle, or are more than %d", folder,
                 MAX_SOURCES - 1);
            return NULL;
        }
        char *parent = parent_folder(child_folder, child->parent_path);
        g_ptr_array_add(folders, parent);
        plan = read_plan(parent, error);
        if (!plan) {
            g_prefix_error(error, "cannot read the run that %s repeats: ", child_folder);
        } else if (strcmp(plan->id, child->parent_id) != 0) {
            fail(error, "%s now holds another run than the one that %s repeats", parent,
                 child_folder);
            return NULL;
        }
    }
    return plan ? g_steal_pointer(&folders) : NULL;
}

Run *load_with_parents(const char *folder, GError **error)
{
    g_autoptr(GPtrArray) folders = find_lineage(folder, error);
    g_autoptr(Run) run = folders ? load_alone(folders->pdata[folders->len - 1], error) : NULL;
    if (!run || folders->len == 1)
        return g_steal_pointer(&run);

    bool first_complete = run->complete;
    for (guint i = folders->len - 1; i > 0; i--)
        if (!lay_rerun(run, folders->pdata[i - 1], error))
            return NULL;
    if (!first_complete)
        check_first_run_finished(run);
    mark_passed_on_rerun(run);
    g_free(run->folder);
    run->folder = g_strdup(folder);
    run_settle(run);
    return g_steal_pointer(&run);
}
