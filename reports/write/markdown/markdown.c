/* A run, or a comparison of two, as a comment on GitHub. */
#include "reports/write/markdown/markdown.h"

#include "proto/util/text.h"
#include "reports/analysis/conclusion.h"
#include "reports/analysis/findings.h"
#include "reports/analysis/phrase.h"
#include "reports/causes/causes.h"
#include "reports/write/diff/diff.h"
#include "reports/write/markdown/page.h"

#include <string.h>

/* The environment is all that a reader of a public issue knows of the machine. */
static const char *const main_facts[] = {
    "os",
    "cpu",
    "gpu.model",
    "gpu.count",
    "gpu.driver",
    "python",
    "torch.version",
    "torch.git",
    "torch.build.COMMIT_SHA",
    "torch.cuda",
    "torch.hip",
    "torch.cudnn",
    "torch.nccl",
    "torch.build.CXX_COMPILER",
    "torch.build.BLAS_INFO",
    "torch.build.LAPACK_INFO",
};

typedef struct {
    const Run *run;
    const GPtrArray *findings, *causes, *skips;
} Subject;

static void add_changes(Markdown *page, const Tf__Comparison *comparison)
{
    for (size_t i = 0; i < MIN(comparison->n_notes, page->max_rows); i++)
        markdown_add(page, "\n> %t\n", comparison->notes[i]);
    for (int i = 0; i < CHANGE_LISTS; i++) {
        ChangeList list = changes_list(comparison, i);
        if (list.count == 0)
            continue;
        markdown_open(page, list.regression, list.title, list.count);
        g_autoptr(GPtrArray) sample = compare_sample(&list, page->max_rows);
        for (guint j = 0; j < sample->len; j++) {
            const Tf__Comparison__Change *change = sample->pdata[j];
            g_autofree char *remark = compare_remark(change);
            markdown_add_test(page, change->suite, change->name, remark);
        }
        markdown_end_rows(page, list.count);
        markdown_close(page);
    }
    if (comparison->n_environment == 0)
        return;
    markdown_open(page, true, "Changes in the environment", comparison->n_environment);
    markdown_add(page, "| What | Before | Now |\n| --- | --- | --- |\n");
    for (size_t i = 0; i < MIN(comparison->n_environment, page->max_rows); i++) {
        const Tf__Comparison__FactChange *fact = comparison->environment[i];
        markdown_add(page, "| %c | %c | %c |\n", fact->key,
                     *fact->old_value ? fact->old_value : "(absent)",
                     *fact->new_value ? fact->new_value : "(absent)");
    }
    markdown_end_rows(page, comparison->n_environment);
    markdown_close(page);
}

static void add_findings(Markdown *page, const GPtrArray *findings, bool warnings)
{
    for (guint i = 0; i < findings->len && i <= page->max_rows; i++) {
        const Finding *finding = findings->pdata[i];
        if (finding->warning != warnings)
            continue;
        markdown_add(page, warnings ? "\n⚠️ **%t**\n\n" : "\n**%t**\n\n", finding->text);
        for (guint j = 0; j < MIN(finding->items->len, page->max_rows); j++)
            markdown_add(page, "- %t\n", finding->items->pdata[j]);
        markdown_end_rows(page, finding->items->len);
    }
}

static void add_cause(Markdown *page, const Cause *cause, size_t max_members)
{
    g_autofree char *remarks = cause_remarks(cause);
    markdown_add(page, "- **%n** × %c", (size_t)cause->members->len, cause->message);
    markdown_add(page, remarks ? "<br>%t\n" : "\n", remarks);
    for (guint i = 0; i < MIN(cause->members->len, max_members); i++) {
        const CauseMember *member = &g_array_index(cause->members, CauseMember, i);
        g_autofree char *name = phrase_test(member->suite, member->test);
        markdown_add(page, member->test->known ? "  - %c (known)\n" : "  - %c\n", name);
    }
    if (max_members > 0 && cause->members->len > max_members)
        markdown_add(page, "  - … and %n more\n", cause->members->len - max_members);
}

static void add_causes(Markdown *page, const char *title, const GPtrArray *causes, bool failures)
{
    size_t tests = 0;
    for (guint i = 0; i < causes->len; i++)
        tests += ((const Cause *)causes->pdata[i])->members->len;
    if (tests == 0)
        return;
    markdown_open(page, failures, title, tests);
    for (guint i = 0; i < MIN(causes->len, page->max_rows); i++)
        add_cause(page, causes->pdata[i], failures ? MAX(page->max_rows / 5, 1) : 0);
    markdown_end_rows(page, causes->len);
    markdown_close(page);
}

static bool is_flaky(const RunTest *test)
{
    return test->flaky;
}

static bool is_rerun_pass(const RunTest *test)
{
    return test->passed_on_rerun;
}

static void add_tests(Markdown *page, const Run *run, const char *title,
                      bool (*includes)(const RunTest *test))
{
    g_autoptr(GString) rows = g_string_new(NULL);
    Markdown list = {rows, page->max_rows};
    size_t count = 0;
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_tests; test++) {
            if (includes(test) && count++ < page->max_rows) {
                g_autofree char *remark = phrase_brief(causes_last_failure(test));
                markdown_add_test(&list, suite->name, test->name, remark);
            }
        }
    }
    if (count == 0)
        return;
    markdown_open(page, false, title, count);
    g_string_append(page->text, rows->str);
    markdown_end_rows(page, count);
    markdown_close(page);
}

static void add_failed_suites(Markdown *page, const Run *run)
{
    size_t count = 0, shown = 0;
    for (uint32_t i = 0; i < run->n_suites; i++)
        count += run_suite_failed(&run->suites[i]);
    if (count == 0)
        return;
    markdown_open(page, false, "Failed suites", count);
    markdown_add(page, "| Suite | Tests | Failing | Skipped | Time |\n"
                       "| --- | ---: | ---: | ---: | ---: |\n");
    for (const RunSuite *suite = run->suites; shown < MIN(count, page->max_rows); suite++) {
        if (!run_suite_failed(suite))
            continue;
        shown++;
        g_autofree char *reason = phrase_brief(suite->reason);
        markdown_add(page, *reason ? "| %c<br>not counted: %c " : "| %c ", suite->name, reason);
        markdown_add(page, "| %n | %n | %n | %t |\n", (size_t)suite->totals.tests,
                     (size_t)suite->totals.failing, (size_t)suite->totals.of[TF__OUTCOME__SKIPPED],
                     text_duration(suite->test_us + suite->load_us).text);
    }
    markdown_end_rows(page, count);
    markdown_close(page);
}

static void add_environment(Markdown *page, const Run *run)
{
    if (run->environments->len == 0)
        return;
    const Tf__Environment *node = run->environments->pdata[0];
    markdown_add(page, "\n<details><summary><b>Environment</b></summary>\n\n");
    for (size_t i = 0; i < G_N_ELEMENTS(main_facts); i++) {
        const char *value = fact_find(node->facts, node->n_facts, main_facts[i]);
        if (value)
            markdown_add(page, "- %t: %c\n", main_facts[i], value);
    }
    markdown_close(page);
}

static void render_run(Markdown *page, const void *data)
{
    const Subject *subject = data;
    const Run *run = subject->run;
    g_autofree char *reason = conclusion_line(run);
    g_autofree char *totals = phrase_totals(&run->totals);
    markdown_add(page, "## %t Tests %t\n\n%t.\n\n%t", markdown_verdict_sign(run->judgement.verdict),
                 verdict_name(run->judgement.verdict), reason, totals);
    markdown_add(page, run->elapsed_us > 0 ? "; in %t.\n" : ".\n",
                 text_duration(run->elapsed_us).text);
    add_findings(page, subject->findings, true);
    if (run->comparison) {
        g_autofree char *summary = compare_summary(run->comparison);
        markdown_add(page, "\n### Changes\n\n%t.\n", summary);
        add_changes(page, run->comparison);
        markdown_add(page, "\n### This run\n");
    }
    add_causes(page, "Failures by cause", subject->causes, true);
    add_failed_suites(page, run);
    if (!run->comparison)
        add_tests(page, run, "Flaky", is_flaky);
    add_tests(page, run, "Passed only on a rerun", is_rerun_pass);
    add_tests(page, run, "Known failures that now pass", run_test_now_passes);
    add_causes(page, "Skips by reason", subject->skips, false);
    add_environment(page, run);
    add_findings(page, subject->findings, false);
}

void markdown_write(const Run *run, const Sink *sink)
{
    g_autoptr(GPtrArray) findings = findings_of(run);
    g_autoptr(GPtrArray) causes = causes_of_failures(run);
    g_autoptr(GPtrArray) skips = causes_of_skips(run);
    markdown_fit(render_run, &(Subject){run, findings, causes, skips}, sink);
}

typedef struct {
    const Tf__Comparison *comparison;
    const char *new_path;
} Diff;

static void render_diff(Markdown *page, const void *data)
{
    const Diff *diff = data;
    const Tf__Comparison *comparison = diff->comparison;
    g_autofree char *conclusion = diff_conclusion(comparison);
    g_autofree char *summary = compare_summary(comparison);
    Verdict verdict = changes_regressions(comparison) ? VERDICT_FAILED
                      : comparison->n_notes           ? VERDICT_INCOMPLETE
                                                      : VERDICT_PASSED;
    markdown_add(page, "## %t %t\n\nFrom %c to %c: %t.\n", markdown_verdict_sign(verdict),
                 conclusion, comparison->old_path, diff->new_path, summary);
    add_changes(page, comparison);
}

void markdown_write_diff(const Tf__Comparison *comparison, const char *new_path, const Sink *sink)
{
    markdown_fit(render_diff, &(Diff){comparison, new_path}, sink);
}
