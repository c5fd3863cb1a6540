#include "reports/analysis/conclusion.h"

#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "reports/analysis/findings.h"
#include "reports/analysis/phrase.h"
#include "reports/model/changes.h"

#include <string.h>

static void explain_incomplete(const Run *run, GString *text)
{
    if (run->damage)
        g_string_append(text, "the journal is damaged");
    else if (run->judgement.reason == REASON_NO_BASELINE)
        g_string_append_printf(text, "its baseline could not be read: %s",
                               run->baseline_problem ? run->baseline_problem
                                                     : "it was not compared");
    else if (run->live)
        g_string_append(text, "still running");
    else if (*run->stop_reason)
        g_string_append(text, run->stop_reason);
    else if (run->resumable)
        g_string_append(text, "the run ended without a last word, as when it is killed");
    else
        g_string_append(text, "the log is partial");

    uint32_t pending = 0;
    for (uint32_t i = 0; i < run->n_suites; i++)
        pending += run->suites[i].state == SUITE_PENDING;
    if (pending > 0)
        g_string_append_printf(text, "; %s of %s suite%s unfinished", text_count(pending).text,
                               text_count(run->n_suites).text, text_plural(run->n_suites));
    if (run->totals.failing > 0)
        g_string_append_printf(text, "; %s test%s failed so far",
                               text_count(run->totals.failing).text,
                               text_plural(run->totals.failing));
}

static void explain_comparison(const Tf__Comparison *changes, GString *text)
{
    size_t count = changes_regressions(changes);
    g_string_append_printf(text, "%s regression%s against %s",
                           count ? text_count(count).text : "no", text_plural(count),
                           changes->old_path);
}

static void explain_failures(const Run *run, GString *text)
{
    const Totals *totals = &run->totals;
    uint32_t tolerated = run->plan->settings->max_failed;
    g_string_append_printf(text, "%s of %s test%s failed", text_count(totals->failing).text,
                           text_count(totals->tests).text, text_plural(totals->tests));
    if (totals->known > 0)
        g_string_append_printf(text, ", %s of them known", text_count(totals->known).text);
    if (tolerated >= LIMIT_RUN_TESTS && totals->failing > totals->known)
        g_string_append(text, ", and any number is tolerated");
    else if (tolerated > 0 && totals->failing > totals->known)
        g_string_append_printf(text, ", %s the tolerance of %s",
                               totals->failing - totals->known > tolerated ? "above" : "within",
                               text_count(tolerated).text);
}

static void explain_uncounted(const Run *run, GString *text)
{
    uint32_t uncounted = 0;
    for (uint32_t i = 0; i < run->n_suites; i++)
        uncounted += run_suite_uncounted(&run->suites[i]);
    if (uncounted > 0)
        g_string_append_printf(text, "; %s suite%s could not be counted",
                               text_count(uncounted).text, text_plural(uncounted));
}

char *conclusion_reason(const Run *run)
{
    GString *text = g_string_new(NULL);
    if (run->judgement.verdict == VERDICT_INCOMPLETE) {
        explain_incomplete(run, text);
        return g_string_free(text, FALSE);
    }
    if (run->judgement.reason == REASON_ALL_SKIPPED)
        g_string_append_printf(text, "no test ran: %s skipped", text_count(run->totals.tests).text);
    else if (run->totals.tests == 0)
        g_string_append(text, "no test was counted");
    else if (run->comparison)
        explain_comparison(run->comparison, text);
    else
        explain_failures(run, text);
    if (run->totals.tests > 0)
        explain_uncounted(run, text);
    if (run->judgement.reason == REASON_GATE) {
        g_autoptr(GPtrArray) refused = findings_kinds(run, FINDINGS_REFUSED);
        g_autofree char *list = phrase_list(refused, refused->len);
        g_string_append_printf(text, "; --fail-on refuses %s", list);
    }
    return g_string_free(text, FALSE);
}

char *conclusion_line(const Run *run)
{
    g_autoptr(GPtrArray) warnings = findings_kinds(run, FINDINGS_WARNINGS);
    g_autofree char *reason = conclusion_reason(run);
    g_autofree char *list = phrase_list(warnings, warnings->len);
    if (warnings->len == 0)
        return g_steal_pointer(&reason);
    return g_strdup_printf("%s; warning%s: %s", reason, text_plural(warnings->len), list);
}

static void advice_clear(void *item)
{
    g_free(((Advice *)item)->command);
}

G_GNUC_PRINTF(3, 4) static void advise(GArray *advice, const char *purpose, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_array_append_vals(advice, &(Advice){purpose, g_strdup_vprintf(format, values)}, 1);
    va_end(values);
}

/* A new one, if the baseline tells which those are. */
static char *first_failure(const Run *run)
{
    if (run->comparison && run->comparison->n_new_failures > 0) {
        const Tf__Comparison__Change *change = run->comparison->new_failures[0];
        return g_strconcat(change->suite, "::", change->name, NULL);
    }
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const RunSuite *suite = &run->suites[i];
        for (uint32_t j = 0; suite->totals.failing > 0 && j < suite->n_tests; j++)
            if (suite->tests[j].fails && !suite->tests[j].known)
                return phrase_test(suite, &suite->tests[j]);
    }
    return NULL;
}

static void advise_rerun(GArray *advice, const Run *run, const char *folder)
{
    g_autofree char *stem = g_strdup(run->folder);
    for (size_t end = strlen(stem); end > 1 && stem[end - 1] == '/'; end--)
        stem[end - 1] = '\0';
    g_autofree char *name = g_strconcat(stem, "-rerun", NULL);
    g_autofree char *output = text_shell_word(name);
    advise(advice, "Rerun what failed", "testfan rerun %s%s -o %s", folder,
           run->knows.tree ? "" : " PATH", output);
}

GArray *conclusion_advice(const Run *run)
{
    GArray *advice = g_array_new(FALSE, FALSE, sizeof(Advice));
    g_array_set_clear_func(advice, advice_clear);
    g_autofree char *folder = text_shell_word(run->folder);

    g_autofree char *failure = first_failure(run);
    if (failure) {
        g_autofree char *pattern = text_shell_word(failure);
        advise(advice, "See a failure", "testfan report %s%s --test %s", folder,
               run->n_reruns > 0 ? " --merged" : "", pattern);
    }
    if (run->live)
        return advice;

    bool failed = false;
    for (uint32_t i = 0; i < run->n_suites; i++)
        failed |= run->suites[i].judgement.verdict != VERDICT_PASSED;
    if (run->resumable)
        advise(advice, "Finish the run", "testfan resume %s", folder);
    else if (failed)
        advise_rerun(advice, run, folder);
    if (*run->plan->parent_path)
        advise(advice, "See the whole", "testfan report %s --merged", folder);
    return advice;
}
