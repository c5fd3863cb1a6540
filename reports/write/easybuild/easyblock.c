/* The easyblock finds its counts with regular expressions over all that a run prints, and with
 * rules for the paths and contents of XML files. docs/reference/easyblock.md has both. */
#include "reports/write/easybuild/easyblock.h"

#include "proto/util/error.h"
#include "proto/util/text.h"
#include "reports/analysis/conclusion.h"
#include "reports/analysis/findings.h"
#include "reports/analysis/phrase.h"
#include "reports/write/data/junit.h"
#include "reports/write/easybuild/easybuild.h"

#include <errno.h>
#include <ftw.h>
#include <glib/gstdio.h>
#include <string.h>

#define REPORTS_FOLDER "test-reports"
#define PLAIN_VARIANT "python-pytest"
#define WORD_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+=,@"

/* With its tag, it has to fit the name of a file. */
enum { NAME_BYTES = 200 };

/* A suite as the easyblock knows it, alike from the output and from the path of its XML. */
typedef struct {
    char *variant; /* Or NULL. */
    char *own;
    char *whole;
} Alias;

static void alias_clear(void *item)
{
    Alias *alias = item;
    g_free(alias->variant);
    g_free(alias->own);
    g_free(alias->whole);
}

/* Without spaces a name can forge no line, and without dots it survives the way through a path. */
static char *tame(const char *name, const char *allowed)
{
    char *tamed = g_strcanon(g_strndup(*name ? name : "_", NAME_BYTES), allowed, '_');
    bool means_more = *tamed == '/' || g_str_has_prefix(tamed, "TEST-") ||
                      g_str_has_prefix(tamed, "python-") || strcmp(tamed, "run_test") == 0;
    if (means_more)
        *tamed = '_';
    return tamed;
}

/* In the order of the suites. Two that came to share a name would hide each other's failures. */
static GArray *find_aliases(const Run *run)
{
    GArray *aliases = g_array_new(FALSE, FALSE, sizeof(Alias));
    g_array_set_clear_func(aliases, alias_clear);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const Tf__Suite *spec = run->suites[i].spec;
        g_autofree char *own = tame(suite_own_name(spec), WORD_CHARACTERS "/");
        Alias alias = {.variant = *spec->variant ? tame(spec->variant, WORD_CHARACTERS) : NULL};
        for (uint32_t n = i; !alias.whole || g_hash_table_contains(taken, alias.whole); n++) {
            g_free(alias.own);
            alias.own = alias.whole ? g_strdup_printf("%s_%u", own, n) : g_strdup(own);
            g_free(alias.whole);
            alias.whole = alias.variant ? g_strconcat(alias.variant, "/", alias.own, NULL)
                                        : g_strdup(alias.own);
        }
        g_hash_table_add(taken, alias.whole);
        g_array_append_val(aliases, alias);
    }
    return aliases;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *info,
                        G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *walk)
{
    return remove(path);
}

static bool remove_tree(const char *path, GError **error)
{
    return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           fail_errno(error, "cannot remove %s", path);
}

bool easyblock_clear_reports(const char *test_dir, GError **error)
{
    g_autofree char *reports = g_build_filename(test_dir, REPORTS_FOLDER, NULL);
    return remove_tree(reports, error);
}

static bool write_report(const Run *run, const RunSuite *suite, const Alias *alias,
                         const char *reports, GError **error)
{
    g_autofree char *dotted = g_strdelimit(g_strdup(alias->own), "/", '.');
    const char *variant = alias->variant ? alias->variant : PLAIN_VARIANT;
    g_autofree char *folder = g_build_filename(reports, variant, dotted, NULL);
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return fail_errno(error, "cannot make %s", folder);

    g_autofree char *path = g_strdup_printf("%s/%s-testfan.xml", folder, dotted);
    FILE *out = sink_create_file(path, error);
    if (!out)
        return false;
    junit_write_prolog(out);
    fputs("<testsuites>\n", out);
    junit_write_suite(run, suite, alias->own, out);
    fputs("</testsuites>\n", out);
    return sink_close_file(out, path, error);
}

static bool write_draft(const Run *run, const char *draft, GError **error)
{
    if (g_mkdir(draft, 0777) != 0)
        return fail_errno(error, "cannot make %s", draft);
    g_autoptr(GArray) aliases = find_aliases(run);
    for (uint32_t i = 0; i < run->n_suites; i++) {
        /* With a failure in its XML, a suite would pass for counted. */
        if (run->suites[i].state == SUITE_COUNTED &&
            !write_report(run, &run->suites[i], &g_array_index(aliases, Alias, i), draft, error))
            return false;
    }
    return true;
}

/* EasyBuild judges failures and uncounted suites itself. Returns the verdict on all the rest. */
static Verdict verdict_beyond_counts(const Run *run)
{
    Evidence evidence = run->evidence;
    evidence.tolerance = UINT32_MAX;
    if (evidence.unloaded > 0 || evidence.not_run > 0)
        evidence.regressions = 0; /* Their tests are missing. */
    else if (run->comparison)
        evidence.regressions -= (uint32_t)run->comparison->n_new_failures;
    evidence.unloaded = evidence.not_run = 0;
    return verdict_of(&evidence).verdict;
}

bool easyblock_write_reports(const Run *run, const char *test_dir, GError **error)
{
    if (!easyblock_clear_reports(test_dir, error))
        return false;
    if (verdict_beyond_counts(run) != VERDICT_PASSED)
        return true;

    /* Some of the files would pass for all, so the folder appears whole or not at all. */
    g_autofree char *reports = g_build_filename(test_dir, REPORTS_FOLDER, NULL);
    g_autofree char *draft = g_build_filename(test_dir, ".testfan-reports", NULL);
    if (remove_tree(draft, error) && write_draft(run, draft, error) &&
        (g_rename(draft, reports) == 0 || fail_errno(error, "cannot make %s", reports)))
        return true;
    remove_tree(draft, NULL);
    return false;
}

/* From these headings the easyblock takes the names of failed tests for its log. */
static void write_heading(const RunTest *test, const Sink *sink)
{
    g_autofree char *name = g_strcanon(g_strdup(test->name), WORD_CHARACTERS ":[]", '_');
    char *split = g_strrstr_len(name, (gssize)strcspn(name, "["), "::");
    if (split)
        *split = '\0';
    bool failure = test->outcome == TF__OUTCOME__FAILED || test->outcome == TF__OUTCOME__XPASSED;
    fprintf(sink->out, "======\n%s: %s (%s)\n------\n", failure ? "FAIL" : "ERROR",
            split ? split + 2 : name, split ? name : "");
}

/* A known failure is one that is expected, so it does not count against max_failed_tests. */
static EasyBuildCounts count_suite(const RunSuite *suite)
{
    Totals totals = suite->totals;
    for (uint32_t i = 0; i < suite->n_tests; i++) {
        if (suite->tests[i].fails && suite->tests[i].known) {
            totals.of[suite->tests[i].outcome]--;
            totals.of[TF__OUTCOME__XFAILED]++;
            totals.failing--;
        }
    }
    EasyBuildCounts counts = easybuild_counts(&totals);
    counts.failures += counts.unexpected_successes;
    counts.unexpected_successes = 0;
    return counts;
}

static void write_block(const RunSuite *suite, const char *name, const Sink *sink)
{
    for (uint32_t i = 0; i < suite->n_tests; i++)
        if (suite->tests[i].fails && !suite->tests[i].known)
            write_heading(&suite->tests[i], sink);

    EasyBuildCounts counts = count_suite(suite);
    g_autofree char *text = easybuild_counts_text(&counts);
    fprintf(sink->out, "Ran %u tests in %.3fs\n\n", counts.tests, (double)suite->test_us / 1e6);
    if (counts.failures + counts.errors > 0)
        fprintf(sink->out, "FAILED (%s)\n%s failed!\n", text, name);
    else if (*text)
        fprintf(sink->out, "OK (%s)\n", text);
    else
        fputs("OK\n", sink->out);
}

static void write_uncounted(const RunSuite *suite, const char *name, const Sink *sink)
{
    g_autofree char *signal = easybuild_signal(suite);
    fprintf(sink->out, "%s failed!%s%s\n", name, signal ? " Received signal: " : "",
            signal ? signal : "");
}

/* Every pattern of the easyblocks needs the start of a line, a "!", "***", or a "=" at the end. */
static void write_remark(const Sink *sink, const char *label, const char *text)
{
    g_autofree char *line = g_strdelimit(text_one_line(text), "!", '.');
    for (char *stars; (stars = strstr(line, "***"));)
        stars[2] = '.';
    fprintf(sink->out, "testfan: %s%s%s\n", label, line, g_str_has_suffix(line, "=") ? "." : "");
}

static void write_remarks(const Run *run, const Sink *sink)
{
    g_autoptr(GPtrArray) findings = findings_of(run);
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        write_remark(sink, finding->warning ? "WARNING: " : "", finding->text);
        for (guint j = 0; j < finding->items->len; j++)
            write_remark(sink, "  ", finding->items->pdata[j]);
    }
    g_autofree char *reason = conclusion_line(run);
    g_autofree char *verdict =
        g_strdup_printf("%s (%s)", verdict_name(run->judgement.verdict), reason);
    write_remark(sink, "The run and its reports are in ", run->folder);
    g_autoptr(GArray) advice = conclusion_advice(run);
    for (guint i = 0; i < advice->len; i++) {
        const Advice *step = &g_array_index(advice, Advice, i);
        g_autofree char *label = g_strconcat(step->purpose, ": ", NULL);
        write_remark(sink, label, step->command);
    }
    write_remark(sink, "Verdict: ", verdict);
}

void easyblock_write(const Run *run, const Sink *sink)
{
    /* Without any counts, no tolerance and no setting of the easyblock lets the build pass. */
    Verdict verdict = verdict_beyond_counts(run);
    if (verdict != VERDICT_PASSED) {
        if (verdict == VERDICT_INCOMPLETE)
            easyblock_write_failure(sink);
        else
            fputs("testfan_verdict failed!\n", sink->out);
        write_remarks(run, sink);
        return;
    }

    /* These come first: output that is cut short must not have counts without them. */
    g_autoptr(GArray) aliases = find_aliases(run);
    for (uint32_t i = 0; i < run->n_suites; i++)
        if (run->suites[i].state != SUITE_COUNTED)
            write_uncounted(&run->suites[i], g_array_index(aliases, Alias, i).whole, sink);
    for (uint32_t i = 0; i < run->n_suites; i++)
        if (run->suites[i].state == SUITE_COUNTED)
            write_block(&run->suites[i], g_array_index(aliases, Alias, i).whole, sink);
    write_remarks(run, sink);
}

void easyblock_write_failure(const Sink *sink)
{
    fputs("testfan_incomplete_run failed!\n", sink->out);
}

static const char *ctest_status(const RunTest *test)
{
    if (run_test_passed(test) && test->outcome != TF__OUTCOME__SKIPPED)
        return "   Passed";
    switch (test->outcome) {
    case TF__OUTCOME__SKIPPED:
        return g_str_equal(test->decisive->message, "disabled") ? NULL : "***Skipped";
    case TF__OUTCOME__TIMED_OUT:
        return "***Timeout";
    case TF__OUTCOME__CRASHED:
        return "***Exception";
    case TF__OUTCOME__NOT_RUN:
        return "***Not Run";
    default:
        return "***Failed";
    }
}

void easyblock_write_ctest(const Run *run, const Sink *sink)
{
    uint32_t number = 0, counted = 0, failed = 0;
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_tests; test++) {
            const char *status = ctest_status(test);
            g_autofree char *name =
                suite->spec->one_test ? g_strdup(suite->name) : phrase_test(suite, test);
            number++;
            sink_line(sink, STYLE_PLAIN, "%u/%u Test #%u: %s ...%s %7.2f sec", number,
                      run->totals.tests, number, g_strdelimit(name, "*", '_'),
                      status ? status : "***Not Run (Disabled)",
                      test->decisive ? (double)test->decisive->duration_us / 1e6 : 0);
            if (test->fails && test->decisive)
                write_remark(sink, "  ", test->decisive->message);
            counted += status != NULL;
            failed += !run_test_passed(test);
        }
    }

    /* An easyblock may tolerate what this line counts, and fails the build without the line. */
    if (verdict_beyond_counts(run) == VERDICT_PASSED && run->evidence.unloaded == 0 &&
        run->knows.tests && counted > 0) {
        double passed = 100.0 * (counted - failed) / counted;
        fprintf(sink->out, "\n%.0f%% tests passed, %u tests failed out of %u\n\n",
                failed > 0 ? MIN(passed, 99) : passed, failed, counted);
    }
    write_remarks(run, sink);
}
