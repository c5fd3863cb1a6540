#include "reports/read/results/records.h"

#include "configured.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "reports/read/results/names.h"

#include <string.h>

typedef struct {
    void (*emit)(const Tf__Record *, void *);
    void *data;
} RecordEmitter;

/* Maps the plain name of each suite that ran as variants to whether one of them failed. */
static GHashTable *find_varied(const Results *results)
{
    GHashTable *varied = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < results->suites->len; i++) {
        ResultSuite *suite = results->suites->pdata[i];
        size_t length = names_variant_length(suite->name);
        char *own = suite->name + length + 1;
        if (length > 0 && !g_hash_table_lookup(varied, own))
            g_hash_table_insert(varied, own,
                                GINT_TO_POINTER(suite->failed || result_suite_has_failure(suite)));
    }
    return varied;
}

/* Returns the suites to report. It leaves out an empty suite that ran only as its variants, and
 * the suite "" if that holds only left-over counts without a failure. */
static GPtrArray *choose_suites(const Results *results)
{
    g_autoptr(GHashTable) varied = find_varied(results);
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < results->suites->len; i++) {
        ResultSuite *suite = results->suites->pdata[i];
        bool is_empty = result_suite_size(suite) == 0;
        void *variant_failed = NULL;
        if (is_empty && g_hash_table_lookup_extended(varied, suite->name, NULL, &variant_failed) &&
            (variant_failed || !suite->failed))
            continue;
        bool is_remainder = suite->tests->len == 0 && !result_suite_has_failure(suite) &&
                            (is_empty || results->suites->len > 1);
        if (*suite->name || !is_remainder)
            g_ptr_array_add(chosen, suite);
    }
    return chosen;
}

static void emit_plan(const RecordEmitter *out, const Results *results, GPtrArray *suites,
                      const char *const *sources)
{
    g_autoptr(Tf__Plan) plan = message_new(&tf__plan__descriptor);
    plan->settings = message_new(&tf__settings__descriptor);
    plan->pytorch = results->pytorch;
    plan->id = g_uuid_string_random();
    plan->created_unix_ms = g_get_real_time() / 1000;
    message_set(&plan->testfan_version, PACKAGE_VERSION);
    for (; *sources; sources++)
        MESSAGE_APPEND(plan, imported_from, text_printable(*sources, -1));
    for (guint i = 0; i < suites->len; i++) {
        const ResultSuite *suite = suites->pdata[i];
        Tf__Suite *spec = suite_new(*suite->name ? suite->name : UNNAMED_SUITE, "");
        g_autofree char *variant = g_strndup(suite->name, names_variant_length(suite->name));
        message_set(&spec->variant, variant);
        MESSAGE_APPEND(plan, suites, spec);
    }
    out->emit(RECORD(PLAN, plan, plan), out->data);
}

static void emit_attempts(const RecordEmitter *out, const ResultSuite *suite,
                          const ResultTest *test, Tf__Attempt place)
{
    g_autoptr(GSList) attempts = g_slist_reverse(g_slist_copy(test->attempts));
    for (GSList *link = attempts; link; link = link->next) {
        Tf__Attempt attempt = *(Tf__Attempt *)link->data;
        attempt.suite = place.suite;
        attempt.test = place.test;
        attempt.phase = place.phase;
        attempt.final = link->next == NULL;
        attempt.strict |= suite->strict && attempt.outcome == TF__OUTCOME__XPASSED;
        out->emit(RECORD(ATTEMPT, attempt, &attempt), out->data);
    }
}

static void emit_tests(const RecordEmitter *out, const ResultSuite *suite, uint32_t index)
{
    g_autofree char **names = g_new0(char *, suite->tests->len + 1);
    for (guint i = 0; i < suite->tests->len; i++)
        names[i] = ((ResultTest *)suite->tests->pdata[i])->name;
    Tf__TestList list = TF__TEST_LIST__INIT;
    list.suite = index;
    list.names = names;
    list.n_names = suite->tests->len;
    out->emit(RECORD(TEST_LIST, test_list, &list), out->data);
    for (guint i = 0; i < suite->tests->len; i++)
        emit_attempts(out, suite, suite->tests->pdata[i], (Tf__Attempt){.suite = index, .test = i});
}

static void emit_tally(const RecordEmitter *out, Tf__Tally tally, Counts counts)
{
    tally.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&tf__tally__descriptor);
    tally.tests = MAX(tally.tests, counts_total(&counts));
    tally.counts = counts.of;
    tally.n_counts = TF__OUTCOME__UNKNOWN;
    out->emit(RECORD(TALLY, tally, &tally), out->data);
}

/* A suite that failed with a traceback, and before any test, did not load. */
static void add_load_error(ResultSuite *suite)
{
    if (!suite->failed || !suite->load_error || result_suite_size(suite) > 0)
        return;
    ResultTest *load = result_suite_test(suite, LOAD_TEST_NAME);
    attempt_set_traceback(result_suite_judge(suite, load, TF__OUTCOME__ERROR), suite->load_error);
}

static void emit_suite(const RecordEmitter *out, ResultSuite *suite, uint32_t index)
{
    add_load_error(suite);
    const ResultTest *load = result_suite_find(suite, LOAD_TEST_NAME);
    if (load && result_suite_size(suite) == 1) {
        emit_attempts(out, suite, load, (Tf__Attempt){.suite = index, .phase = TF__PHASE__LOAD});
        return;
    }
    if (suite->unstarted && !suite->failed && result_suite_size(suite) == 0)
        return;

    emit_tests(out, suite, index);
    bool uncounted =
        load || (suite->failed && (suite->cut_short || !result_suite_has_failure(suite)));
    g_autofree char *reason = text_cap(suite->reason ? suite->reason : "", LIMIT_MESSAGE_BYTES);
    emit_tally(out,
               (Tf__Tally){.suite = index,
                           .duration_us = suite->duration_us,
                           .uncounted = uncounted,
                           .reason = reason,
                           .strict = suite->strict},
               result_suite_counts(suite));
}

static void emit_totals(const RecordEmitter *out, const Results *results)
{
    Counts counts = {0};
    for (guint i = 0; i < results->suites->len; i++) {
        Counts more = result_suite_counts(results->suites->pdata[i]);
        counts_add(&counts, &more);
    }
    for (int i = 0; i < TF__OUTCOME__UNKNOWN; i++)
        counts.of[i] = MAX(counts.of[i], results->stated.of[i]);
    emit_tally(
        out, (Tf__Tally){.whole_run = true, .tests = counts_total(&results->stated), .reason = ""},
        counts);
}

void records_emit(Results *results, const char *const *sources,
                  void (*emit)(const Tf__Record *, void *), void *data)
{
    const RecordEmitter out = {emit, data};
    g_autoptr(GPtrArray) suites = choose_suites(results);
    emit_plan(&out, results, suites, sources);
    if (results->environment->n_facts > 0)
        emit(RECORD(ENVIRONMENT, environment, results->environment), data);
    for (guint i = 0; i < suites->len; i++)
        emit_suite(&out, suites->pdata[i], i);
    emit_totals(&out, results);

    Tf__Notice notice = TF__NOTICE__INIT;
    for (guint i = 0; i < results->notices->len; i++) {
        notice.text = results->notices->pdata[i];
        emit(RECORD(NOTICE, notice, &notice), data);
    }
    Tf__Close close = TF__CLOSE__INIT;
    close.complete = !results->partial;
    if (results->partial)
        close.reason = results->partial;
    emit(RECORD(CLOSE, close, &close), data);
}
