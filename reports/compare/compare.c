#include "reports/compare/compare.h"

#include "proto/util/text.h"
#include "reports/causes/causes.h"
#include "reports/compare/parts.h"
#include "reports/failure/signature.h"
#include "reports/model/failures.h"

#include <string.h>

enum { CHANGE_MESSAGE_BYTES = 300 };

typedef struct {
    const Run *old, *new;
    Tf__Comparison *out;
    KnownIndex *known;
    bool filter_changed;
    bool old_omits_suites, new_omits_suites;
    uint32_t unnamed; /* Failures that could only be compared by their number. */
} Comparer;

Tf__Comparison__Change *compare_change_new(const char *suite, const char *name, const RunTest *old,
                                           const RunTest *new, const char *message)
{
    Tf__Comparison__Change *change = message_new(&tf__comparison__change__descriptor);
    message_set(&change->suite, suite);
    message_set(&change->name, name);
    change->old_outcome = old ? old->outcome : TF__OUTCOME__NOT_RUN;
    change->new_outcome = new ? new->outcome : TF__OUTCOME__NOT_RUN;
    change->old_us = old && old->decisive ? (uint64_t)old->decisive->duration_us : 0;
    change->new_us = new &&new->decisive ? (uint64_t) new->decisive->duration_us : 0;
    if (!message)
        message = new &&new->decisive ? new->decisive->message : "";
    if (*message) {
        g_autofree char *headline = signature_headline(message);
        change->message = text_cap(headline, CHANGE_MESSAGE_BYTES);
    }
    return change;
}

static bool has_result(const RunTest *test)
{
    return test && test->outcome != TF__OUTCOME__NOT_RUN;
}

static uint32_t failures(const RunSuite *suite)
{
    return suite ? suite->totals.failing : 0;
}

static uint32_t unnamed_failures(const RunSuite *suite)
{
    uint32_t named = 0;
    for (uint32_t i = 0; suite && i < suite->n_tests; i++)
        named += suite->tests[i].fails;
    return failures(suite) - MIN(named, failures(suite));
}

/* A log's suite that failed and left no counts. */
static bool is_uncounted(const Run *run, const RunSuite *suite)
{
    return suite && !run->knows.tests && suite->state == SUITE_GIVEN_UP;
}

/* Whether a test that the suite does not name can be said not to be in it. */
static bool names_all_tests(const Run *run, const RunSuite *suite)
{
    return run->knows.tests ||
           (suite->state == SUITE_COUNTED && suite->totals.tests <= suite->n_tests);
}

/* Whether it is a log that is partial, or that counts more tests than its suites have. */
static bool omits_suites(const Run *run)
{
    uint32_t tests = 0;
    for (uint32_t i = 0; i < run->n_suites; i++)
        tests += run->suites[i].totals.tests;
    return !run->knows.tests && (!run->complete || run->totals.tests > tests);
}

static const char *why_not_run(const Comparer *c, const RunSuite *suite, const RunTest *test)
{
    if (!suite)
        return "its suite is gone";
    if (suite->state == SUITE_UNLOADED)
        return "its suite did not load";
    if (suite->state == SUITE_PENDING && !c->new->complete && (test || !suite->hash))
        return "the run has not reached it";
    if (!test)
        return "it is no longer collected";
    return test->last && *test->last->message ? test->last->message
           : *suite->reason                   ? suite->reason
                                              : "it did not run";
}

bool compare_is_removed(const RunSuite *suite, const RunTest *test)
{
    return !test && (!suite || suite->state == SUITE_COUNTED);
}

/* For a test without a result in the new run; `suite` and `test` may be NULL. */
static void add_missing(Comparer *c, const RunSuite *before, const RunTest *old,
                        const RunSuite *suite, const RunTest *test)
{
    Tf__Comparison__Change *change =
        compare_change_new(before->name, old->name, old, test, why_not_run(c, suite, test));
    Failure missing = failure_without_cause(old->name, TF__OUTCOME__NOT_RUN);
    if (compare_is_removed(suite, test) &&
        known_index_find(c->known, before->name, old->name, NULL, &missing))
        MESSAGE_APPEND(c->out, accepted, change);
    else
        MESSAGE_APPEND(c->out, missing, change);
}

static void add_fixed(Comparer *c, const char *suite, const RunTest *old, const RunTest *new)
{
    Tf__Comparison__Change *change =
        compare_change_new(suite, old->name, old, new, old->decisive ? old->decisive->message : "");
    change->new_outcome = new ? new->outcome : TF__OUTCOME__PASSED;
    MESSAGE_APPEND(c->out, fixed, change);
}

/* A test of the old run that the new one's suite, which may be NULL, does not name. */
static void compare_absent(Comparer *c, const RunSuite *before, const RunTest *old,
                           const RunSuite *suite, bool all_failures_named)
{
    bool is_fault =
        strcmp(old->name, LOAD_TEST_NAME) == 0 || strcmp(old->name, EXIT_TEST_NAME) == 0;
    bool provably_absent = suite ? names_all_tests(c->new, suite) : !c->new_omits_suites;
    if ((is_fault && suite) || !provably_absent) {
        bool finished = suite ? suite->state == SUITE_COUNTED : c->new->complete;
        if (old->fails && finished && all_failures_named)
            add_fixed(c, before->name, old, NULL);
    } else {
        add_missing(c, before, old, suite, NULL);
    }
}

static GHashTable *selection_of(const RunSuite *suite)
{
    if (!suite || suite->spec->n_only == 0)
        return NULL;
    GHashTable *only = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < suite->spec->n_only; i++)
        g_hash_table_add(only, suite->spec->only[i]);
    return only;
}

/* Most suites list the same tests in the same order, which spares the lookup. */
static const RunTest *counterpart(const Run *run, const RunSuite *suite, const RunSuite *other,
                                  uint32_t index)
{
    const char *name = other->tests[index].name;
    if (suite && index < suite->n_tests && strcmp(suite->tests[index].name, name) == 0)
        return &suite->tests[index];
    return suite ? run_find_test(run, suite, name) : NULL;
}

/* Finds the tests that had a result and now have none. */
static void compare_old_suite(Comparer *c, const RunSuite *before)
{
    const RunSuite *suite = run_find_suite(c->new, before->name);
    if (!suite && compare_suite_unselected(c->old, c->new, before)) {
        c->out->unselected += before->totals.tests;
        return;
    }
    g_autoptr(GHashTable) only = selection_of(suite);
    bool filtered = c->filter_changed && suite && suite->state == SUITE_COUNTED;
    g_autofree bool *sampled =
        suite && suite->unsampled > 0 ? compare_sample_would_hold(c->new, suite, before) : NULL;
    bool all_failures_named = unnamed_failures(suite) == 0;
    for (uint32_t i = 0; i < before->n_tests; i++) {
        const RunTest *old = &before->tests[i], *test = counterpart(c->new, suite, before, i);
        if (has_result(test) || (test && !has_result(old)))
            continue;
        if (test)
            add_missing(c, before, old, suite, test);
        else if (filtered || (sampled && (i >= before->n_listed || !sampled[i])) ||
                 (only && !g_hash_table_contains(only, old->name)))
            c->out->unselected++;
        else if (has_result(old))
            compare_absent(c, before, old, suite, all_failures_named);
    }
}

static void add_new_failure(Comparer *c, const RunSuite *suite, const RunTest *old,
                            const RunTest *test, const Failure *failure, const GPtrArray *records)
{
    const char *message = signature_is_wrapper(failure->message) ? failure->gist : failure->message;
    Tf__Comparison__Change *change =
        compare_change_new(suite->name, test->name, old, test, message);
    change->new_outcome = failure->outcome;
    if (records && records->len > 0) {
        g_autofree char *contrast = failure_contrast(records->pdata[0], failure);
        change->before = text_cap(contrast, CHANGE_MESSAGE_BYTES);
    }
    MESSAGE_APPEND(c->out, new_failures, change);
}

/* Each failure of the test must be among the old run's `records`, or be a known one. */
static void compare_failing(Comparer *c, const RunSuite *suite, const RunTest *old,
                            const RunTest *test, const GPtrArray *records)
{
    bool as_before = true;
    g_autoptr(GPtrArray) attempts = failures_of_test(suite, test);
    for (guint i = 0; i < attempts->len; i++) {
        Failure failure = failures_describe(c->new, test, attempts->pdata[i]);
        if (compare_records_cover(records, &failure))
            continue;
        as_before = false;
        if (!failures_find_entry(c->known, c->new, suite, test, attempts->pdata[i])) {
            add_new_failure(c, suite, old, test, &failure, records);
            return;
        }
    }
    Tf__Comparison__Change *change = compare_change_new(suite->name, test->name, old, test, NULL);
    if (as_before)
        MESSAGE_APPEND(c->out, still_failing, change);
    else
        MESSAGE_APPEND(c->out, accepted, change);
}

/* For a test that has a result and does not fail. */
static void compare_sound(Comparer *c, const char *suite, const RunTest *old, const RunTest *test)
{
    bool ran_before = has_result(old) && old->outcome != TF__OUTCOME__SKIPPED &&
                      old->outcome != TF__OUTCOME__UNKNOWN;
    if (test->flaky)
        MESSAGE_APPEND(c->out, flaky,
                       compare_change_new(suite, test->name, old, test, causes_last_failure(test)));
    if (!ran_before || test->outcome != TF__OUTCOME__SKIPPED) {
        if (old && old->fails && outcome_clears_failure(test->outcome, false))
            add_fixed(c, suite, old, test);
        return;
    }

    Tf__Comparison__Change *change = compare_change_new(suite, test->name, old, test, NULL);
    if (test->known)
        MESSAGE_APPEND(c->out, accepted, change);
    else
        MESSAGE_APPEND(c->out, newly_skipped, change);
}

/* Whether the failures that an old log only counts can be all those of the suite that it lacks. */
static bool fits_old_count(const Comparer *c, const RunSuite *before, const RunSuite *suite)
{
    uint32_t counted = unnamed_failures(before), unmatched = 0;
    for (uint32_t i = 0; counted > 0 && i < suite->n_tests; i++)
        unmatched += suite->tests[i].fails && !counterpart(c->old, before, suite, i);
    return counted > 0 && unmatched <= counted && failures(suite) <= failures(before);
}

static char *describe_failures(const Run *run, const RunSuite *suite)
{
    if (is_uncounted(run, suite))
        return g_strdup("failed without counts");
    return g_strdup_printf("%s failing", text_count(failures(suite)).text);
}

/* Where a log does not name a suite's failures, only their numbers can be compared. */
static void compare_counts(Comparer *c, const RunSuite *before, const RunSuite *suite)
{
    bool was_uncounted = is_uncounted(c->old, before), uncounted = is_uncounted(c->new, suite);
    bool was_unnamed = was_uncounted || unnamed_failures(before) > 0;
    bool unnamed = uncounted || unnamed_failures(suite) > 0;
    bool clean = suite ? suite->state == SUITE_COUNTED && suite->totals.failing == 0
                       : c->new_omits_suites && c->new->complete;
    c->unnamed += was_unnamed || unnamed;
    if (!unnamed && !(was_unnamed && clean))
        return;

    g_autofree char *then = describe_failures(c->old, before);
    g_autofree char *now = describe_failures(c->new, suite);
    g_autofree char *message = g_strdup_printf("%s; before, %s", now, then);
    Tf__Comparison__Change *change = compare_change_new(suite ? suite->name : before->name,
                                                        UNNAMED_TEST_NAME, NULL, NULL, message);
    change->old_outcome = was_unnamed ? TF__OUTCOME__FAILED : TF__OUTCOME__UNKNOWN;
    change->new_outcome = unnamed ? TF__OUTCOME__FAILED : TF__OUTCOME__PASSED;
    if (!unnamed)
        MESSAGE_APPEND(c->out, fixed, change);
    else if (was_uncounted || (!uncounted && failures(suite) <= failures(before)))
        MESSAGE_APPEND(c->out, still_failing, change);
    else
        MESSAGE_APPEND(c->out, new_failures, change);
}

/* Sorts the tests that have a result now. One that is given up the first time that it could have
 * run is missing, though no run had a result for it: silence is never a pass. */
static void compare_new_suite(Comparer *c, const RunSuite *suite)
{
    const RunSuite *before = run_find_suite(c->old, suite->name);
    bool all_named = before ? names_all_tests(c->old, before) && before->state != SUITE_UNLOADED &&
                                  (before->state != SUITE_PENDING || before->hash)
                            : !c->old_omits_suites;
    bool was_cut_short = before && before->state == SUITE_PENDING;
    g_autoptr(GPtrArray) unnamed =
        fits_old_count(c, before, suite) ? compare_record_unnamed(before) : NULL;
    for (uint32_t i = 0; i < suite->n_tests; i++) {
        const RunTest *test = &suite->tests[i], *old = counterpart(c->old, before, suite, i);
        if (!old && all_named && i < suite->n_listed && !(before && before->unsampled > 0))
            MESSAGE_APPEND(c->out, added,
                           compare_change_new(suite->name, test->name, NULL, test, ""));
        g_autoptr(GPtrArray) named =
            old && test->fails ? compare_record_test(c->old, before, old) : NULL;
        if (test->fails)
            compare_failing(c, suite, old, test, old ? named : unnamed);
        else if (has_result(test))
            compare_sound(c, suite->name, old, test);
        else if (c->new->complete && (!old || (!has_result(old) && was_cut_short)))
            MESSAGE_APPEND(c->out, missing,
                           compare_change_new(suite->name, test->name, old, test,
                                              why_not_run(c, suite, test)));
    }
    compare_counts(c, before, suite);
}

static bool has_uncounted_suite(const Run *run)
{
    for (uint32_t i = 0; i < run->n_suites; i++)
        if (run_suite_uncounted(&run->suites[i]))
            return true;
    return false;
}

static void add_notes(const Comparer *c)
{
    const struct {
        bool applies;
        const char *text;
    } notes[] = {
        {!c->new->complete, "The new run is incomplete, so it may hide more regressions."},
        {has_uncounted_suite(c->new),
         "The new run has a suite that could not be loaded or was given "
         "up. That fails the run, even if it is no regression."},
        {!c->old->complete, "The old run is incomplete: a failure that it did not reach counts as "
                            "new, and a test that it did not reach cannot be missed."},
        {compare_is_sample(c->new),
         "The new run is a sample, so the tests outside it count as not selected."},
        {compare_is_sample(c->old), "The old run is a sample: a failure outside it counts as new, "
                                    "and a test outside it cannot be missed."},
        {c->unnamed > 0, "A log does not name all failures; those are compared by their number."},
        {c->new_omits_suites, "The new run is from a log that does not name every test, so "
                              "missing and newly skipped tests may go unnoticed."},
        {c->filter_changed, "The new run filters its tests differently, so a test that it lacks "
                            "counts as not selected."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(notes); i++)
        if (notes[i].applies)
            MESSAGE_APPEND(c->out, notes, g_strdup(notes[i].text));
}

Tf__Comparison *compare_runs(const Run *old, const Run *new)
{
    g_autoptr(KnownIndex) known = known_index_new(new->plan->settings, new->environments);
    Comparer c = {
        .old = old,
        .new = new,
        .out = message_new(&tf__comparison__descriptor),
        .known = known,
        .filter_changed = compare_filter_changed(old, new),
        .old_omits_suites = omits_suites(old),
        .new_omits_suites = omits_suites(new),
    };
    c.out->old_path = g_utf8_make_valid(old->folder ? old->folder : "", -1);
    c.out->old_incomplete = !old->complete || (compare_is_sample(old) && !compare_is_sample(new));
    for (uint32_t i = 0; i < new->n_suites; i++)
        compare_new_suite(&c, &new->suites[i]);
    for (const RunSuite *before = old->suites; before < old->suites + old->n_suites; before++) {
        compare_old_suite(&c, before);
        if (!run_find_suite(new, before->name))
            compare_counts(&c, before, NULL);
    }
    add_notes(&c);
    compare_speeds(old, new, c.out);
    compare_environments(old, new, c.out);
    return c.out;
}
