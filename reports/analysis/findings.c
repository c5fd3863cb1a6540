#include "reports/analysis/findings.h"

#include "proto/util/error.h"
#include "proto/util/text.h"
#include "reports/analysis/phrase.h"
#include "reports/known/known.h"
#include "reports/shortcuts/shortcuts.h"
#include "reports/shortcuts/words.h"

#include <string.h>

enum { SUITES_NAMED = 12 };

static void finding_free(void *item)
{
    Finding *finding = item;
    g_free(finding->text);
    g_ptr_array_unref(finding->items);
    g_free(finding);
}

static void find_notices(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Notices");
    for (guint i = 0; i < run->notices->len; i++) {
        const Tf__Notice *notice = run->notices->pdata[i];
        if (!warnings_cover_notice(run, notice))
            finding_add(finding, "%s", notice->text);
    }
}

/* Whether the entry names a test that the run would have, if the test existed. */
static bool is_stale(const Run *run, const Tf__KnownFailure *entry)
{
    const Tf__Settings *settings = run->plan->settings;
    const RunSuite *suite = run_find_suite(run, entry->suite);
    if (!suite)
        return !settings->n_include && !run->plan->n_excluded && !*run->plan->parent_path;
    return suite->state == SUITE_COUNTED && !suite->spec->n_only && !suite->unsampled &&
           !settings->n_framework_args && !run_find_test(run, suite, entry->test);
}

static void find_stale_entries(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Known failures that name no test");
    const Tf__Settings *settings = run->plan->settings;
    for (size_t i = 0; i < settings->n_known_failures; i++) {
        const Tf__KnownFailure *entry = settings->known_failures[i];
        if (!known_is_glob(entry) && strcmp(entry->outcome, FAILURE_MISSING) != 0 &&
            is_stale(run, entry))
            finding_add(finding, "%s::%s", entry->suite, entry->test);
    }
}

static void find_plan_warnings(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Notes on the plan");
    for (size_t i = 0; i < run->plan->n_warnings; i++)
        finding_add(finding, "%s", run->plan->warnings[i]);
}

static void find_exclusions(const Run *run, Finding *finding)
{
    const Tf__Plan *plan = run->plan;
    finding->text = g_strdup_printf("%s suite%s excluded", text_count(plan->n_excluded).text,
                                    plan->n_excluded == 1 ? " was" : "s were");
    g_autoptr(GPtrArray) reasons = g_ptr_array_new();
    g_autoptr(GHashTable) suites =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < plan->n_excluded; i++) {
        char *reason = plan->excluded[i]->reason;
        if (!g_hash_table_contains(suites, reason)) {
            g_hash_table_insert(suites, reason, g_ptr_array_new());
            g_ptr_array_add(reasons, reason);
        }
        g_ptr_array_add(g_hash_table_lookup(suites, reason), plan->excluded[i]->suite);
    }
    for (guint i = 0; i < reasons->len; i++) {
        const char *reason = reasons->pdata[i];
        g_autofree char *names = phrase_list(g_hash_table_lookup(suites, reason), SUITES_NAMED);
        finding_add(finding, "%s%s%s", reason, *reason ? ": " : "", names);
    }
}

static void find_blamed_shortcuts(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Tests whose outcome is that of an attempt without a shortcut");
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_listed; test++) {
            g_autofree char *blame = shortcuts_blame(test);
            if (blame)
                finding_add(finding, "%s::%s %s", suite->name, test->name, blame);
        }
    }
}

static void find_lessons(const Run *run, Finding *finding)
{
    finding->text = g_strdup("Suites that do without a shortcut which an earlier run blamed");
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        g_autofree char *lessons = shortcuts_lessons(suite->spec);
        if (lessons)
            finding_add(finding, "%s %s", suite->name, lessons);
    }
}

static char *count_unconfirmed(uint64_t failures, uint64_t skips)
{
    GString *text = g_string_new(NULL);
    if (failures)
        g_string_printf(text, "%s failure%s%s", text_count(failures).text, text_plural(failures),
                        skips ? " and " : "");
    if (skips)
        g_string_append_printf(text, "%s skip%s", text_count(skips).text, text_plural(skips));
    return g_string_free(text, false);
}

static void find_unconfirmed(const Run *run, Finding *finding)
{
    uint64_t all_failures = 0, all_skips = 0;
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        uint32_t failures = 0, skips = 0, doubted = 0;
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_listed; test++) {
            if (!shortcuts_unconfirmed(test))
                continue;
            failures += test->fails;
            skips += !test->fails;
            doubted |= shortcuts_in_doubt(shortcuts_original(test));
        }
        if (!doubted)
            continue;
        g_autofree char *counts = count_unconfirmed(failures, skips);
        g_autofree char *shortcuts = shortcuts_list(doubted);
        finding_add(finding, "%s: %s (%s)", suite->name, counts, shortcuts);
        all_failures += failures;
        all_skips += skips;
    }
    g_autofree char *counts = count_unconfirmed(all_failures, all_skips);
    finding->text = g_strdup_printf("%s %s not confirmed without shortcuts", counts,
                                    all_failures + all_skips == 1 ? "was" : "were");
}

static const FindingKind remark_kinds[] = {
    {"shortcuts", find_blamed_shortcuts},
    {"unconfirmed", find_unconfirmed},
    {"lessons", find_lessons},
    {"notices", find_notices},
    {"known_stale", find_stale_entries},
    {"plan", find_plan_warnings},
    {"excluded", find_exclusions},
    {0},
};

static void find_kinds(const Run *run, const FindingKind *kinds, GPtrArray *findings)
{
    for (const FindingKind *kind = kinds; kind->name; kind++) {
        Finding *finding = g_new(Finding, 1);
        *finding = (Finding){.warning = kinds == warning_kinds,
                             .kind = kind->name,
                             .items = g_ptr_array_new_with_free_func(g_free)};
        kind->find(run, finding);
        if (finding->items->len > 0)
            g_ptr_array_add(findings, finding);
        else
            finding_free(finding);
    }
}

GPtrArray *findings_of(const Run *run)
{
    GPtrArray *findings = g_ptr_array_new_with_free_func(finding_free);
    find_kinds(run, warning_kinds, findings);
    find_kinds(run, remark_kinds, findings);
    return findings;
}

/* Flaky tests have a list of their own in every report, so this warning is no finding. */
static const Finding flaky = {.warning = true, .kind = "flaky"};

static bool is_refused(const Tf__Settings *settings, const Finding *finding)
{
    for (size_t i = 0; i < settings->n_fail_on; i++)
        if (strcmp(settings->fail_on[i], finding->kind) == 0 ||
            (finding->warning && strcmp(settings->fail_on[i], "all") == 0))
            return true;
    return false;
}

GPtrArray *findings_kinds(const Run *run, FindingChoice choice)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(finding_free);
    find_kinds(run, warning_kinds, findings);
    if (choice != FINDINGS_WARNINGS)
        find_kinds(run, remark_kinds, findings);
    GPtrArray *kinds = g_ptr_array_new();
    for (guint i = 0; i < findings->len + (run->totals.flaky > 0); i++) {
        const Finding *finding = i < findings->len ? findings->pdata[i] : &flaky;
        if (choice == FINDINGS_WARNINGS ? finding->warning
                                        : is_refused(run->plan->settings, finding))
            g_ptr_array_add(kinds, (void *)finding->kind);
    }
    return kinds;
}

bool findings_check_kind(const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, "all");
    g_ptr_array_add(names, (void *)flaky.kind);
    for (const FindingKind *kind = warning_kinds; kind->name; kind++)
        g_ptr_array_add(names, (void *)kind->name);
    for (const FindingKind *kind = remark_kinds; kind->name; kind++)
        g_ptr_array_add(names, (void *)kind->name);
    g_autofree char *list = phrase_list(names, names->len);
    return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL) ||
           fail(error, "\"%s\" is not a kind of warning; there are %s", name, list);
}
