#include "reports/read/log/process_log.h"

#include "reports/read/results/names.h"
#include "reports/read/text/pattern.h"

#include <string.h>

enum { MAX_RUNNING = 64, MAX_DETAILS = 10000, MAX_CANDIDATES = 1000 };

static void detail_free(void *data)
{
    Detail *detail = data;
    g_free(detail->suite);
    g_free(detail->name);
    excerpt_clear(&detail->traceback);
    excerpt_clear(&detail->output);
    g_free(detail);
}

Sitting *sitting_new(Framework framework)
{
    Sitting *sitting = g_new0(Sitting, 1);
    sitting->framework = framework;
    sitting->results = results_new();
    sitting->running = g_array_new(FALSE, FALSE, sizeof(SittingTest));
    sitting->details = g_ptr_array_new_with_free_func(detail_free);
    sitting->failing =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    sitting->continuation = g_string_new(NULL);
    sitting->sessions = 1;
    return sitting;
}

void sitting_free(Sitting *sitting)
{
    results_free(sitting->results);
    g_array_unref(sitting->running);
    excerpt_clear(&sitting->noise);
    g_clear_pointer(&sitting->detail, detail_free);
    g_ptr_array_unref(sitting->details);
    g_hash_table_unref(sitting->failing);
    g_string_free(sitting->continuation, TRUE);
    g_free(sitting->script);
    g_free(sitting);
}

SittingTest sitting_test(Sitting *sitting, const char *suite, const char *name)
{
    ResultSuite *found = results_suite(sitting->results, suite);
    return (SittingTest){found, result_suite_test(found, name)};
}

void sitting_start(Sitting *sitting, SittingTest test)
{
    /* A process runs one test at a time, and only processes of different suites mix. */
    for (guint i = sitting->running->len; i-- > 0;)
        if (!sitting->mixed ||
            g_array_index(sitting->running, SittingTest, i).suite == test.suite ||
            (i == 0 && sitting->running->len == MAX_RUNNING))
            g_array_remove_index(sitting->running, i);
    g_array_append_val(sitting->running, test);
    excerpt_clear(&sitting->noise);
    sitting->verbose = true;

    const Tf__Attempt *attempt = result_test_attempt(test.test);
    test.test->suspected = false;
    test.test->retrying |= sitting->mixed && attempt_fails(attempt);
    if (attempt->outcome == TF__OUTCOME__NOT_RUN)
        result_suite_judge(test.suite, test.test, TF__OUTCOME__UNKNOWN);
}

const SittingTest *sitting_latest(const Sitting *sitting)
{
    guint count = sitting->running->len;
    return count > 0 ? &g_array_index(sitting->running, SittingTest, count - 1) : NULL;
}

uint32_t sitting_count_shown(const Sitting *sitting)
{
    uint32_t shown = counts_total(&sitting->marks);
    for (guint i = 0; sitting->verbose && i < sitting->results->suites->len; i++)
        shown += ((ResultSuite *)sitting->results->suites->pdata[i])->tests->len;
    return shown;
}

static void note_failing(Sitting *sitting, SittingTest test)
{
    GPtrArray *suites = g_hash_table_lookup(sitting->failing, test.test->name);
    if (!suites)
        g_hash_table_insert(sitting->failing, test.test->name, suites = g_ptr_array_new());
    if (suites->len == 0 || suites->pdata[suites->len - 1] != test.suite)
        g_ptr_array_add(suites, test.suite);
}

static bool overrules(Tf__Outcome outcome, const Tf__Attempt *attempt)
{
    /* What crashed was a child of the test, if the test is reported after all. */
    return !outcome_fails(attempt->outcome, false) || attempt->outcome == TF__OUTCOME__CRASHED ||
           outcome == TF__OUTCOME__FAILED;
}

Tf__Attempt *sitting_report(Sitting *sitting, SittingTest test, Tf__Outcome outcome)
{
    for (guint i = sitting->running->len; i-- > 0;)
        if (g_array_index(sitting->running, SittingTest, i).test == test.test)
            g_array_remove_index(sitting->running, i);

    if (test.test->suspected && !outcome_fails(outcome, false)) {
        result_suite_judge(test.suite, test.test, TF__OUTCOME__UNKNOWN);
        test.test->reported = 0;
    }
    test.test->suspected = false;
    if (test.test->retrying) {
        result_suite_add(test.suite, test.test, attempt_new(outcome), MERGE_RETRY);
        test.test->reported = 0;
        test.test->retrying = false;
        sitting->summed = NULL;
    } else if (overrules(outcome, result_test_attempt(test.test))) {
        if (result_test_attempt(test.test)->outcome != outcome)
            message_set(&result_suite_judge(test.suite, test.test, outcome)->message, NULL);
    }
    if (outcome_fails(outcome, false) && !(test.test->reported & 1U << outcome))
        note_failing(sitting, test);
    test.test->reported |= 1U << outcome;

    Tf__Attempt *attempt = result_test_attempt(test.test);
    return attempt->outcome == outcome ? attempt : NULL;
}

Tf__Attempt *sitting_list(Sitting *sitting, SittingTest test, Tf__Outcome outcome)
{
    sitting->repeats.of[outcome] += (test.test->listed & 1U << outcome) != 0;
    test.test->listed |= 1U << outcome;
    test.test->retrying = false;
    return sitting_report(sitting, test, outcome);
}

void sitting_suspect(Sitting *sitting, SittingTest test, Tf__Outcome outcome)
{
    bool is_first = test.test->reported == 0;
    sitting_report(sitting, test, outcome);
    if (is_first && !sitting->mixed) {
        test.test->suspected = true;
        g_array_append_val(sitting->running, test);
    }
}

static const SittingTest *find_culprit(const Sitting *sitting)
{
    for (guint i = 0; i < sitting->running->len; i++) {
        const SittingTest *test = &g_array_index(sitting->running, SittingTest, i);
        if (result_test_attempt(test->test)->outcome == TF__OUTCOME__CRASHED &&
            !test->test->retrying)
            return test;
    }
    return sitting->running->len == 1 ? sitting_latest(sitting) : NULL;
}

void sitting_fault(Sitting *sitting, Tf__Outcome outcome, const char *message, unsigned signal)
{
    const SittingTest *culprit = find_culprit(sitting);
    Tf__Attempt *attempt = culprit ? sitting_report(sitting, *culprit, outcome) : NULL;
    sitting->stopped = true;
    sitting->sessions -= sitting->sessions > 0;
    if (!attempt)
        return;
    g_autofree char *noise = excerpt_take(&sitting->noise);
    attempt_set_output(attempt, noise);
    attempt_set_message(attempt, message);
    attempt->signal = signal;
}

void sitting_begin_detail(Sitting *sitting, const char *suite, const char *name,
                          Tf__Outcome outcome)
{
    sitting_end_detail(sitting);
    sitting->detail = g_new0(Detail, 1);
    *sitting->detail =
        (Detail){.suite = g_strdup(suite), .name = g_strdup(name), .outcome = outcome};
}

void sitting_end_detail(Sitting *sitting)
{
    if (sitting->detail)
        g_ptr_array_add(sitting->details, g_steal_pointer(&sitting->detail));
    if (sitting->details->len >= MAX_DETAILS)
        sitting_attach_details(sitting);
}

static Tf__Attempt *find_bare_attempt(const ResultTest *test, const Detail *detail)
{
    for (GSList *link = test->attempts; link; link = detail->is_rerun ? link->next : NULL) {
        Tf__Attempt *attempt = link->data;
        bool is_decisive = link == test->attempts;
        if (attempt->outcome == detail->outcome && !*attempt->traceback &&
            !(detail->is_rerun && is_decisive))
            return attempt;
    }
    return NULL;
}

/* Tests of one name in several files are told of in the order in which they failed. */
static SittingTest find_reported(Sitting *sitting, const Detail *detail)
{
    GPtrArray *suites = g_hash_table_lookup(sitting->failing, detail->name);
    SittingTest found = {0};
    for (guint i = 0; suites && i < MIN(suites->len, MAX_CANDIDATES); i++) {
        found = (SittingTest){suites->pdata[i], result_suite_find(suites->pdata[i], detail->name)};
        if (find_bare_attempt(found.test, detail))
            break;
    }
    return found;
}

/* The file of the first frame that is in the test's own function, or of the first that pytest
 * shows. NULL if there is none. */
static char *guess_suite(const char *traceback, const char *name)
{
    static Pattern native = PATTERN("File \"", "File \"([^\"]+\\.py)\", line \\d+, in (\\w+)");
    static Pattern shown = PATTERN(".py:", "^\\s*(\\S+\\.py):\\d+:");
    static Pattern rooted = PATTERN("", "(?:-packages/|(?i:torch)[^/]*/test/|workspace/test/)(.*)"
                                        "|([^/\\\\]*)$");
    g_auto(GStrv) lines = g_strsplit(traceback, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) frame = pattern_match(&native, *line);
        g_auto(GStrv) place = pattern_match(&shown, *line);
        if (place)
            return names_suite_of_file(place[1]);
        if (!frame || !after_prefix(frame[2], "test") || !strstr(name, frame[2]))
            continue;
        g_auto(GStrv) path = pattern_match(&rooted, frame[1]);
        return path ? names_suite_of_file(*path[1] ? path[1] : path[2]) : NULL;
    }
    return NULL;
}

/* A guess must be among the files that progress has shown, if it has shown any. */
static const char *choose_suite(const Sitting *sitting, const char *guess, Tf__Outcome outcome)
{
    if (guess && (!sitting->marked || results_find(sitting->results, guess)))
        return guess;
    GPtrArray *suites = sitting->results->suites;
    for (guint i = 0; i < MIN(suites->len, MAX_CANDIDATES); i++) {
        const ResultSuite *suite = suites->pdata[i];
        if (suites->len == 1 || suite->unnamed.of[outcome] > suite->named.of[outcome])
            return suite->name;
    }
    return "";
}

static SittingTest find_owner(Sitting *sitting, const Detail *detail, const char *traceback,
                              bool may_be_new)
{
    if (detail->suite && !*detail->suite && !sitting->script)
        sitting->script = guess_suite(traceback, detail->name);
    if (detail->suite)
        return sitting_test(sitting, detail->suite, detail->name);

    SittingTest test = find_reported(sitting, detail);
    if (test.test || detail->is_rerun || !may_be_new)
        return test;
    g_autofree char *guess = guess_suite(traceback, detail->name);
    test = sitting_test(sitting, choose_suite(sitting, guess, detail->outcome), detail->name);
    sitting_report(sitting, test, detail->outcome);
    return test;
}

void sitting_attach_details(Sitting *sitting)
{
    if (sitting->detail)
        g_ptr_array_add(sitting->details, g_steal_pointer(&sitting->detail));

    /* A heading that matches no failure names one only if nothing else has named them all. */
    guint named = g_hash_table_size(sitting->failing);
    bool may_be_new =
        sitting->closed ? named < counts_failing(&sitting->stated) : !sitting->verbose;
    for (guint i = 0; i < sitting->details->len; i++) {
        Detail *detail = sitting->details->pdata[i];
        g_autofree char *traceback = excerpt_take(&detail->traceback);
        g_autofree char *output = excerpt_take(&detail->output);
        SittingTest test = find_owner(sitting, detail, traceback, may_be_new && !sitting->mixed);
        if (!test.test)
            continue;
        if (detail->in_teardown && test.test->reported == 1U << TF__OUTCOME__ERROR)
            test.test->reported |= 1U << TF__OUTCOME__PASSED;
        Tf__Attempt *attempt = find_bare_attempt(test.test, detail);
        if (attempt) {
            attempt_set_traceback(attempt, traceback);
            attempt_set_output(attempt, output);
        }
    }
    g_ptr_array_set_size(sitting->details, 0);
}
