#include "reports/read/log/stream_results.h"

Ledger *ledger_new(void)
{
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->results = results_new();
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    results_free(ledger->results);
    g_clear_pointer(&ledger->sitting, sitting_free);
    g_free(ledger->script);
    g_free(ledger->suite);
    g_free(ledger->variant);
    g_free(ledger);
}

Sitting *ledger_current(const Ledger *ledger)
{
    return ledger->sitting && ledger->sitting->sessions > 0 ? ledger->sitting : NULL;
}

Sitting *ledger_sitting(Ledger *ledger, Framework framework)
{
    Sitting *sitting = ledger_current(ledger);
    if (sitting && sitting->framework == framework)
        return sitting;
    ledger_settle(ledger);
    return ledger->sitting = sitting_new(framework);
}

bool ledger_is_concurrent(const Ledger *ledger)
{
    return ledger->in_runner && !ledger->piped;
}

ResultSuite *ledger_suite(Ledger *ledger, const char *name)
{
    if (!ledger->variant || g_strcmp0(name, ledger->suite) != 0)
        return results_suite(ledger->results, name);
    g_autofree char *whole = g_strconcat(ledger->variant, "/", name, NULL);
    return results_suite(ledger->results, whole);
}

/* unittest's modules are not suites to run_test.py, and pytest's files are not always. */
static const char *choose_name(const Ledger *ledger, const Sitting *sitting, const char *own)
{
    bool own_is_suite = sitting->framework == FRAMEWORK_PYTEST && *own &&
                        (sitting->mixed || results_find(ledger->results, own));
    if (ledger->suite && (ledger->suite_is_sure || !own_is_suite))
        return ledger->suite;
    if (*own)
        return own;
    if (sitting->framework == FRAMEWORK_UNITTEST && (sitting->script || ledger->script))
        return sitting->script ? sitting->script : ledger->script;
    return "";
}

/* People quote the lines that matter once more, below the log. */
static bool only_repeats(const Ledger *ledger, const Sitting *sitting)
{
    if (sitting->started || sitting->closed || sitting->verbose || sitting->size > 0)
        return false;
    for (guint i = 0; i < sitting->results->suites->len; i++) {
        const ResultSuite *suite = sitting->results->suites->pdata[i];
        const ResultSuite *known =
            results_find(ledger->results, choose_name(ledger, sitting, suite->name));
        if (counts_total(&suite->unnamed) > 0)
            return false;
        for (guint j = 0; j < suite->tests->len; j++) {
            const ResultTest *test = suite->tests->pdata[j];
            const ResultTest *same = known ? result_suite_find(known, test->name) : NULL;
            if (!same || result_test_attempt(same)->outcome != result_test_attempt(test)->outcome)
                return false;
        }
    }
    return true;
}

static bool shows_its_start(const Sitting *sitting)
{
    if (sitting->started)
        return true;
    uint32_t shown = sitting_count_shown(sitting);
    return shown >= MAX(sitting->size, 1) &&
           (sitting->framework == FRAMEWORK_UNITTEST || shown >= counts_total(&sitting->stated));
}

/* Closing counts with a failure settle the verdict, whatever is missing before them. */
static void check_whole(Results *results, const Sitting *sitting, bool has_start)
{
    const char *framework = sitting->framework == FRAMEWORK_PYTEST ? "pytest" : "unittest";
    if (!sitting->closed)
        results_set_partial(results, "%s's closing counts are missing", framework);
    else if (sitting->stopped)
        results_set_partial(results, "%s was interrupted", framework);
    else if (!has_start && counts_failing(&sitting->stated) == 0)
        results_set_partial(results, "the start of %s's output is missing", framework);
    else if (!has_start && (sitting->verbose || sitting->framework == FRAMEWORK_PYTEST))
        results_add_notice(results,
                           "The log is partial: the start of %s's output is missing, so some "
                           "tests are known only from its closing counts.",
                           framework);
}

static bool overlaps(const Ledger *ledger, const ResultSuite *known, const ResultSuite *suite)
{
    if (result_suite_shares_test(known, suite))
        return true;
    /* The same again, unless it may well be another shard or another script. */
    bool may_differ = ledger->in_runner || !*known->name;
    return result_suite_size(known) == result_suite_size(suite) && result_suite_size(suite) > 1 &&
           counts_total(&suite->unnamed) > 0 &&
           (!may_differ || (suite->duration_us > 0 && known->duration_us == suite->duration_us));
}

/* Its suites may turn out to be one, whose parts then add up before they meet earlier results. */
static Results *name_suites(const Ledger *ledger, const Sitting *sitting)
{
    Results *named = results_new();
    for (guint i = 0; i < sitting->results->suites->len; i++) {
        ResultSuite *suite = sitting->results->suites->pdata[i];
        if (result_suite_size(suite) > 0)
            result_suite_merge(results_suite(named, choose_name(ledger, sitting, suite->name)),
                               suite, MERGE_RETRY, false);
    }
    return named;
}

void ledger_settle(Ledger *ledger)
{
    g_autoptr(Sitting) sitting = g_steal_pointer(&ledger->sitting);
    if (!sitting)
        return;
    bool has_start = shows_its_start(sitting);
    sitting_finish(sitting, ledger->in_runner);
    if (only_repeats(ledger, sitting))
        return;
    if (!ledger->in_runner)
        check_whole(ledger->results, sitting, has_start);

    g_autoptr(Results) named = name_suites(ledger, sitting);
    for (guint i = 0; i < named->suites->len; i++) {
        ResultSuite *suite = named->suites->pdata[i];
        ResultSuite *known = ledger_suite(ledger, suite->name);
        result_suite_merge(known, suite, MERGE_RETRY,
                           sitting->resumed || overlaps(ledger, known, suite));
    }
}
