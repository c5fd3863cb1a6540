/* testfan rerun */
#include "proto/transport/uplink.h"
#include "proto/util/error.h"
#include "proto/util/text.h"
#include "reports/model/align.h"
#include "reports/model/repeat.h"
#include "reports/read/import.h"
#include "runner/cli/commands/commands.h"
#include "runner/cli/session.h"
#include "runner/cli/settings.h"
#include "runner/plan/plan.h"
#include "worker/adapters/adapters.h"

#include <unistd.h>

/* A log is no run folder, so it is imported into this one, inside the rerun's. */
#define IMPORTED_FOLDER "imported"

typedef struct {
    const char *path;
    Run *run;
    GPtrArray *records; /* Of a log; else empty. */
} Parent;

static void parent_clear(Parent *parent)
{
    g_clear_pointer(&parent->run, run_free);
    g_ptr_array_unref(parent->records);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parent, parent_clear)

static void keep_record(const Tf__Record *record, void *records)
{
    g_ptr_array_add(records, message_copy(record));
}

static bool read_parent(void *data, GError **error)
{
    Parent *parent = data;
    if (journal_is_live(parent->path))
        return fail(error, "%s is still running", parent->path);
    if (journal_exists(parent->path))
        return (parent->run = run_load_merged(parent->path, error)) != NULL;

    if (!import_read((const char *[]){parent->path, NULL}, keep_record, parent->records, error))
        return false;
    parent->run = run_new(parent->path);
    for (guint i = 0; i < parent->records->len; i++)
        if (!run_apply(parent->run, parent->records->pdata[i], (JournalPlace){0}, error))
            return false;
    run_judge(parent->run);
    return true;
}

/* The suite's tests to run again; NULL if that cannot be told test by test. */
static Tf__TestList *tests_to_rerun(const RunSuite *suite)
{
    g_autoptr(Tf__TestList) list = message_new(&tf__test_list__descriptor);
    uint32_t failing = 0;
    for (uint32_t i = 0; i < suite->n_tests; i++) {
        const RunTest *test = &suite->tests[i];
        failing += test->fails;
        /* Only the whole suite can clear "(load)", "(exit)" and a shared teardown. */
        if (!run_test_passed(test) &&
            (test->name[0] == '(' || (test->fails && test->decisive->shared_teardown)))
            return NULL;
        if (!run_test_passed(test)) {
            MESSAGE_APPEND(list, names, g_strdup(test->name));
            MESSAGE_APPEND(list, fingerprints, test->fingerprint);
        }
    }
    bool all_named = failing == suite->totals.failing &&
                     (suite->state == SUITE_COUNTED || suite->totals.tests == suite->n_tests);
    return list->n_names > 0 && all_named && !suite->end_unseen ? g_steal_pointer(&list) : NULL;
}

/* In the form that selection_apply takes. */
static GHashTable *find_wanted(const Run *run, bool by_test)
{
    GHashTable *wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, message_free);
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        if (suite->judgement.verdict == VERDICT_PASSED)
            continue;
        g_hash_table_insert(wanted, g_strdup(suite->name), by_test ? tests_to_rerun(suite) : NULL);
        for (size_t i = 0; run_suite_failed_as_cleanup(suite) && i < suite->spec->n_after; i++)
            if (run_find_suite(run, suite->spec->after[i]))
                g_hash_table_insert(wanted, g_strdup(suite->spec->after[i]), NULL);
    }
    return wanted;
}

static char *relative_path(const char *from_folder, const char *to_folder)
{
    g_autofree char *from = settings_absolute(from_folder), *to = settings_absolute(to_folder);
    g_auto(GStrv) ups = g_strsplit(from, "/", -1);
    g_auto(GStrv) downs = g_strsplit(to, "/", -1);
    size_t shared = 0;
    while (ups[shared] && g_strcmp0(ups[shared], downs[shared]) == 0)
        shared++;
    GString *path = g_string_new(NULL);
    for (char **up = ups + shared; *up; up++)
        g_string_append(path, "../");
    g_autofree char *down = g_strjoinv("/", downs + shared);
    return g_string_free(g_string_append(path, down), false);
}

typedef struct {
    Session *session;
    const Parent *parent;
} Adopting;

static bool adopt(void *data, GError **error)
{
    Session *session = ((Adopting *)data)->session;
    const Parent *parent = ((Adopting *)data)->parent;
    g_autofree char *imported = g_build_filename(session->folder, IMPORTED_FOLDER, NULL);
    if (parent->records->len > 0) {
        g_autofree char *earlier = g_build_filename(imported, JOURNAL_FILE_NAME, NULL);
        if (uplink_step() && *uplink_step()->folder) /* A step died before it had its plan. */
            unlink(earlier);
        g_autoptr(JournalWriter) journal = journal_writer_open(imported, JOURNAL_NEW, error);
        for (guint i = 0; journal && i < parent->records->len; i++)
            journal_writer_add(journal, parent->records->pdata[i]);
        if (!journal || !journal_writer_flush(journal, error))
            return false;
    }
    g_autofree char *path =
        relative_path(session->folder, parent->records->len > 0 ? imported : parent->path);
    message_set(&session->plan->parent_path, path);
    return true;
}

typedef struct {
    Run *run;
    const Tf__Settings *settings;
} Aligning;

/* If the tests cannot be found, planning will say why. */
static bool align_with_tree(void *data, G_GNUC_UNUSED GError **error)
{
    const Aligning *aligning = data;
    g_autoptr(Tf__Plan) tree = plan_new(aligning->settings);
    if (adapter_discover(tree, NULL))
        align_suites(aligning->run, tree);
    return true;
}

/* Returns a Tf__Fact, of suite and name, for each listed test that fails. */
static GPtrArray *list_failures(const Run *run)
{
    GPtrArray *failures = g_ptr_array_new_with_free_func(message_free);
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_listed; test++)
            if (test->fails && !test->known)
                g_ptr_array_add(failures, fact_new(suite->name, test->name));
    return failures;
}

static void note_left_out(Tf__Plan *plan, GHashTable *wanted, bool filtered)
{
    g_autoptr(GHashTable) planned = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; !filtered && i < plan->n_suites; i++) {
        g_hash_table_add(planned, plan->suites[i]->name);
        if (!g_hash_table_contains(wanted, plan->suites[i]->name))
            g_hash_table_add(planned, (void *)suite_own_name(plan->suites[i]));
    }
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(wanted), (GCompareFunc)g_strcmp0);
    for (const GList *name = names; name; name = name->next)
        if (!g_hash_table_contains(planned, name->data))
            MESSAGE_APPEND(plan, left_out, g_strdup(name->data));
}

/* The failed suites are all of the first run's shard, and must not be dealt out again. */
static void drop_shard(Tf__Settings *settings)
{
    size_t kept = 0, to_drop = 0;
    for (size_t i = 0; i < settings->n_run_test_flags; i++) {
        char *word = settings->run_test_flags[i];
        if (g_str_equal(word, "--shard"))
            to_drop = 3;
        if (to_drop > 0) {
            g_free(word);
            to_drop--;
        } else {
            settings->run_test_flags[kept++] = word;
        }
    }
    settings->n_run_test_flags = kept;
}

static Status rerun(Session *session, Parent *parent, bool by_test, GError **error)
{
    const Options *options = session->options;
    g_autofree char *parent_id = g_strdup(parent->run->plan->id);
    uint64_t parent_records = parent->run->n_records;
    if (!session_make_settings(session, parent->run->plan->settings, options->words + 1, error) ||
        !session_open(session, options->output, false, error))
        return STATUS_ERROR;
    /* The easyblock is long gone, and its test-reports are those of the whole run. */
    session->settings->easybuild = false;
    message_set(&session->settings->format, "");
    if (options->run_test_flags->len == 0)
        drop_shard(session->settings);
    message_set(&session->settings->timings, options->timings ? session->settings->timings : "");
    if (session->run) { /* An earlier step of --launch has planned it. */
        session->timings = g_steal_pointer(&parent->run);
        return session_finish(session, NULL, error);
    }
    if (!parent->run->knows.tests)
        ranks_offload(session->ranks, align_with_tree, &(Aligning){parent->run, session->settings},
                      NULL);
    g_autoptr(GHashTable) wanted = find_wanted(parent->run, by_test);
    bool filtered = repeat_is_filtered(parent->run->plan->settings, session->settings);
    g_autoptr(GPtrArray) failures = list_failures(parent->run);
    session->timings = g_steal_pointer(&parent->run);

    if (!session_gather(session, error) || !session_plan(session, wanted, error))
        return session_failure(session, error);
    note_left_out(session->plan, wanted, filtered);
    for (guint i = 0; !filtered && i < failures->len; i++)
        MESSAGE_APPEND(session->plan, to_clear, g_steal_pointer(&failures->pdata[i]));
    session->plan->parent_records = parent_records;
    message_set(&session->plan->parent_id, parent_id);
    if (!ranks_offload(session->ranks, adopt, &(Adopting){session, parent}, error) ||
        !session_work(session, error))
        return session_failure(session, error);
    return session_conclude(session, error);
}

static Status rerun_lead(const Command *command, char **argv, Ranks *ranks, GError **error)
{
    gboolean by_test = false;
    const GOptionEntry own[] = {
        {"tests", 0, 0, G_OPTION_ARG_NONE, &by_test,
         "Only the failed tests, not their whole suites", NULL},
        {0},
    };
    g_auto(Options) options = {0};
    if (!options_parse(&options, command, OPTIONS_ALL, own, argv, 1, G_MAXUINT, error))
        return STATUS_ERROR;
    g_auto(Parent) parent = {.path = options.words[0],
                             .records = g_ptr_array_new_with_free_func(message_free)};
    if (!ranks_offload(ranks, read_parent, &parent, error))
        return STATUS_ERROR;

    g_autoptr(GHashTable) failed = find_wanted(parent.run, false);
    if (g_hash_table_size(failed) == 0) {
        g_autofree char *name = text_one_line(parent.path);
        printf("Nothing to rerun: %s has no failed or unfinished suite.\n", name);
        return command_status(parent.run);
    }
    g_auto(Session) session = {.ranks = ranks, .options = &options};
    return rerun(&session, &parent, by_test, error);
}

const Command rerun_command = {
    .name = "rerun",
    .arguments = "RUN|LOG [PATH...] [-- FRAMEWORK-OPTION...]",
    .summary = "Run the failed and unfinished suites again, with the first run's settings",
    .example = "testfan rerun run1 -o run2 --tests\n"
               "  testfan rerun easybuild-PyTorch.log pytorch/test -o run2",
    .lead = rerun_lead,
    .launches = true,
};
