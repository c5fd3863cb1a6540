/* process_log_finish.c - reconciles the tests that a process names with those that it counts. */
#include "reports/read/log/process_log.h"

static ResultSuite *suite_at(const ProcessLog *process, guint index)
{
    return process->results->suites->pdata[index];
}

/* Takes from `counts` what the suite's named tests account for. */
static void deduct_named(Counts *counts, const ResultSuite *suite)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        const ResultTest *test = suite->tests->pdata[i];
        for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
            counts->of[outcome] -= test->reported & 1U << outcome && counts->of[outcome] > 0;
    }
}

static Counts count_named(const ProcessLog *process)
{
    Counts named = {0};
    for (guint i = 0; i < process->results->suites->len; i++)
        counts_add(&named, &suite_at(process, i)->named);
    return named;
}

static uint32_t count_all(const ProcessLog *process)
{
    uint32_t count = 0;
    for (guint i = 0; i < process->results->suites->len; i++)
        count += result_suite_size(suite_at(process, i));
    return count;
}

static void change_outcomes(ProcessLog *process, Tf__Outcome from, Tf__Outcome to)
{
    for (guint i = 0; i < process->results->suites->len; i++) {
        ResultSuite *suite = suite_at(process, i);
        for (guint j = 0; j < suite->tests->len; j++)
            if (result_test_attempt(suite->tests->pdata[j])->outcome == from)
                result_suite_judge(suite, suite->tests->pdata[j], to);
    }
}

/* Each suite's `unnamed` holds its progress marks until now. They are kept, less the named
 * tests, if they add up to the stated counts, and are dropped otherwise. Returns which. */
static bool use_marks_by_suite(ProcessLog *process, const Counts *stated)
{
    Counts marks = {0};
    for (guint i = 0; i < process->results->suites->len; i++)
        counts_add(&marks, &suite_at(process, i)->unnamed);
    bool agree = !process->interleaved && counts_total(&marks) > 0 &&
                 counts_total(&marks) == counts_total(stated) &&
                 counts_failing(&marks) == counts_failing(stated);
    for (guint i = 0; i < process->results->suites->len; i++) {
        ResultSuite *suite = suite_at(process, i);
        if (agree)
            deduct_named(&suite->unnamed, suite);
        else
            suite->unnamed = (Counts){0};
    }
    return agree;
}

/* Returns the outcomes that were counted, and that no named test has. */
static Counts find_missing(const ProcessLog *process, Counts missing)
{
    for (int i = 0; i < OUTCOME_COUNT; i++)
        missing.of[i] -= MIN(missing.of[i], process->repeats.of[i]);
    for (guint i = 0; i < process->results->suites->len; i++)
        deduct_named(&missing, suite_at(process, i));

    Counts named = count_named(process);
    named.of[TF__OUTCOME__NOT_RUN] = named.of[TF__OUTCOME__UNKNOWN] = 0;
    uint32_t size = process->size + process->fixtures;
    uint32_t room = size - MIN(size, counts_total(&named));

    /* Counts beyond the number of tests are of subtests, and are dropped unless that hides a
     * failure. */
    bool xpass_fails = process->framework == FRAMEWORK_UNITTEST && process->retries == 0;
    bool explained =
        counts_failing(&named) > 0 ||
        (counts_failing(&missing) == 0 && !(xpass_fails && missing.of[TF__OUTCOME__XPASSED] > 0));
    if (process->size > 0 && room == 0 && explained)
        return (Counts){0};
    if (process->framework == FRAMEWORK_UNITTEST && process->closed) {
        counts_trim(&missing, counts_total(&missing) - MIN(room, counts_total(&missing)));
        counts_imply_passed(&missing, room);
    }
    return missing;
}

/* Adds the missing outcomes. If all are the same, they go to the named tests whose outcome was
 * lost in their own output; otherwise they become unnamed tests of `home`. */
static void place_missing(ProcessLog *process, Counts missing, ResultSuite *home)
{
    uint32_t total = counts_total(&missing);
    if (total == 0)
        return;
    for (int i = 0; i < OUTCOME_COUNT; i++) {
        if (missing.of[i] == total && count_named(process).of[TF__OUTCOME__UNKNOWN] == total) {
            change_outcomes(process, TF__OUTCOME__UNKNOWN, i);
            return;
        }
    }
    for (guint i = 0; i < process->results->suites->len; i++)
        result_suite_drop_undecided(suite_at(process, i));
    home->unnamed = missing;
}

static void note_interrupted(ProcessLog *process)
{
    const LoggedTest *latest = process_log_latest(process);
    if (!latest || process->interleaved)
        return;
    Tf__Attempt *attempt = result_test_attempt(latest->test);
    g_autofree char *output = excerpt_take(&process->test_output);
    if (attempt->outcome == TF__OUTCOME__UNKNOWN || attempt->outcome == TF__OUTCOME__CRASHED)
        attempt_set_output(attempt, output);
    if (attempt->outcome == TF__OUTCOME__UNKNOWN)
        latest->suite->interrupted = g_strdup(latest->test->name);
    process->stopped |= attempt->outcome == TF__OUTCOME__CRASHED;
}

/* A test that passed and then failed its teardown or a subtest is counted under both. */
static void trim_double_counts(ProcessLog *process)
{
    uint32_t found = count_all(process), size = process->size + process->fixtures;
    uint32_t surplus = process->size > 0 ? found - MIN(found, size) : 0;
    Counts named = count_named(process);
    surplus = MIN(surplus, named.of[TF__OUTCOME__ERROR] + counts_total(&process->repeats) +
                               process->subfailed);
    for (guint i = 0; i < process->results->suites->len; i++) {
        ResultSuite *suite = suite_at(process, i);
        uint32_t *passed = &suite->unnamed.of[TF__OUTCOME__PASSED];
        uint32_t most = *suite->name ? MIN(*passed, counts_failing(&suite->named)) : *passed;
        *passed -= MIN(surplus, most);
        surplus -= MIN(surplus, most);
    }
}

static void find_strict_xpasses(ResultSuite *suite)
{
    for (guint i = 0; i < suite->tests->len; i++)
        if (attempt_is_strict_xpass(result_test_attempt(suite->tests->pdata[i])))
            result_suite_judge(suite, suite->tests->pdata[i], TF__OUTCOME__XPASSED)->strict = true;
}

void process_log_finish(ProcessLog *process, bool one_suite)
{
    process_log_attach_details(process);
    note_interrupted(process);

    GPtrArray *suites = process->results->suites;
    bool shows_suites = one_suite || process->verbose || process->marked;
    ResultSuite *home = shows_suites && suites->len == 1 ? suite_at(process, 0)
                                                         : results_suite(process->results, "");
    Counts stated = process->closed ? process->stated : process->marks;
    if (!use_marks_by_suite(process, &stated) && !process->interleaved)
        place_missing(process, find_missing(process, stated), home);
    trim_double_counts(process);

    /* Where the log just stops, nobody knows whether the other tests ran. */
    bool ended = (process->closed || process->stopped) && !process->interleaved;
    if (!ended)
        change_outcomes(process, TF__OUTCOME__NOT_RUN, TF__OUTCOME__UNKNOWN);
    for (guint i = 0; i < suites->len; i++) {
        ResultSuite *suite = suite_at(process, i);
        find_strict_xpasses(suite);
        suite->strict = process->framework == FRAMEWORK_UNITTEST;
        suite->cut_short = !process->closed && !process->interleaved && process->size == 0;
        suite->broken_off =
            suite->cut_short || (process->started && !ended && !process->interleaved);
    }
    if (process->interleaved)
        return;
    home->duration_us = process->duration_us;

    /* The tests that pytest never came to may be in files that it never named. */
    if (!one_suite && process->framework == FRAMEWORK_PYTEST)
        home = results_suite(process->results, "");
    home->unnamed.of[ended ? TF__OUTCOME__NOT_RUN : TF__OUTCOME__UNKNOWN] +=
        process->size - MIN(process->size, count_all(process));
}
