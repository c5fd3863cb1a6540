#include "reports/write/easybuild/exclusions.h"

#include "proto/util/text.h"
#include "reports/causes/causes.h"

#include <string.h>

/* With its margin, a comment fits the 120 columns of an easyconfig. */
enum { COMMENT_CHARACTERS = 108, CAUSES_PER_SUITE = 3 };

/* The tests of one suite that fail of one cause. */
typedef struct {
    const Cause *cause;
    GPtrArray *tests;
} SuiteCause;

static void suite_cause_clear(void *item)
{
    g_ptr_array_unref(((SuiteCause *)item)->tests);
}

static bool counts(const RunTest *test, G_GNUC_UNUSED void *data)
{
    return !test->known;
}

/* Returns an array of SuiteCause for each suite of the run. */
static GPtrArray *causes_by_suite(const Run *run, const GPtrArray *causes)
{
    GPtrArray *suites = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (uint32_t i = 0; i < run->n_suites; i++) {
        g_ptr_array_add(suites, g_array_new(FALSE, FALSE, sizeof(SuiteCause)));
        g_array_set_clear_func(suites->pdata[i], suite_cause_clear);
    }
    for (guint i = 0; i < causes->len; i++) {
        const Cause *cause = causes->pdata[i];
        for (guint j = 0; j < cause->members->len; j++) {
            const CauseMember *member = &g_array_index(cause->members, CauseMember, j);
            GArray *own = suites->pdata[member->suite - run->suites];
            if (own->len == 0 || g_array_index(own, SuiteCause, own->len - 1).cause != cause)
                g_array_append_vals(own, &(SuiteCause){cause, g_ptr_array_new()}, 1);
            g_ptr_array_add(g_array_index(own, SuiteCause, own->len - 1).tests,
                            (void *)member->test);
        }
    }
    return suites;
}

G_GNUC_PRINTF(3, 4)
static void comment(const Sink *sink, const char *margin, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = text_one_line(text);
    bool is_long = g_utf8_strlen(line, -1) > COMMENT_CHARACTERS;
    if (is_long)
        *g_utf8_offset_to_pointer(line, COMMENT_CHARACTERS - 3) = '\0';
    fprintf(sink->out, "%s# %s%s\n", margin, g_strchomp(line), is_long ? "..." : "");
}

static void warn_if_incomplete(const Run *run, const Sink *sink)
{
    if (run->judgement.verdict == VERDICT_INCOMPLETE)
        comment(sink, "", "The run is incomplete, so more may fail.");
}

static bool is_to_exclude(const RunSuite *suite)
{
    return run_suite_uncounted(suite) || suite->totals.failing > suite->totals.known;
}

static void explain_suite(const RunSuite *suite, const GArray *causes, const Sink *sink)
{
    const char *margin = "        ";
    g_autofree char *variant =
        *suite->spec->variant ? g_strconcat(suite->spec->variant, ": ", NULL) : g_strdup("");
    if (run_suite_uncounted(suite)) {
        comment(sink, margin, "%snot counted: %s", variant, suite->reason);
        return;
    }
    if (causes->len == 0)
        comment(sink, margin, "%s%u of %u tests fail; the log gives no cause", variant,
                suite->totals.failing, suite->totals.tests);
    for (guint i = 0; i < MIN(causes->len, CAUSES_PER_SUITE); i++) {
        const SuiteCause *cause = &g_array_index(causes, SuiteCause, i);
        comment(sink, margin, "%s%u of %u tests: %s", variant, cause->tests->len,
                suite->totals.tests, cause->cause->message);
    }
    if (causes->len > CAUSES_PER_SUITE)
        comment(sink, margin, "and %u more cause%s", causes->len - CAUSES_PER_SUITE,
                text_plural(causes->len - CAUSES_PER_SUITE));
}

/* run_test.py takes an excluded name as a prefix. */
static void warn_of_prefix(const Run *run, const char *name, const Sink *sink)
{
    g_autoptr(GString) others = g_string_new(NULL);
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        const char *other = suite_own_name(suite->spec);
        if (g_str_has_prefix(other, name) && !g_str_equal(other, name) && !is_to_exclude(suite))
            g_string_append_printf(others, "%s%s", others->len ? ", " : "", suite->name);
    }
    if (others->len > 0)
        comment(sink, "        ", "run_test.py then also leaves out %s", others->str);
}

/* The easyblock joins the names into a shell command, which goes through its templates. */
static void write_entry(const char *name, const Sink *sink)
{
    g_autofree char *line = text_one_line(name);
    g_autofree char *word = text_shell_word(line);
    fputs("        '", sink->out);
    for (const char *c = word; *c; c++)
        fprintf(sink->out, "%s%c", strchr("'\\", *c) ? "\\" : *c == '%' ? "%" : "", *c);
    fputs("',\n", sink->out);
}

void exclusions_write_easyconfig(const Run *run, const Sink *sink)
{
    g_autoptr(GPtrArray) causes = causes_of_some_failures(run, counts, NULL);
    g_autoptr(GPtrArray) by_suite = causes_by_suite(run, causes);
    g_autoptr(GHashTable) written = g_hash_table_new(g_str_hash, g_str_equal);
    comment(sink, "", "Add these to the suites that the easyconfig excludes already.");
    warn_if_incomplete(run, sink);
    fputs("excluded_tests = {\n    '': [\n", sink->out);
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const char *name = suite_own_name(run->suites[i].spec);
        if (!is_to_exclude(&run->suites[i]) || !g_hash_table_add(written, (void *)name))
            continue;
        /* One entry stands for all variants of the suite. */
        for (uint32_t j = i; j < run->n_suites; j++)
            if (is_to_exclude(&run->suites[j]) &&
                g_str_equal(suite_own_name(run->suites[j].spec), name))
                explain_suite(&run->suites[j], by_suite->pdata[j], sink);
        warn_of_prefix(run, name, sink);
        write_entry(name, sink);
    }
    fputs("    ],\n}\n", sink->out);
}

/* Returns a glob for the name, with "?" for each character that cannot stand in a rule. */
static char *glob_of(const char *name, const char *unfit)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    GString *glob = g_string_new(NULL);
    for (const char *c = valid; *c; c = g_utf8_next_char(c)) {
        gunichar character = g_utf8_get_char(c);
        bool is_fit = g_unichar_isprint(character) && !strchr(unfit, *c);
        g_string_append_unichar(glob, is_fit ? character : '?');
    }
    return g_string_free(glob, FALSE);
}

static void write_skips(const RunSuite *suite, const SuiteCause *cause, const Sink *sink)
{
    comment(sink, "", "%s", cause->cause->message);
    for (guint i = 0; i < cause->tests->len; i++) {
        const RunTest *test = cause->tests->pdata[i];
        g_autofree char *glob = glob_of(test->name, "*");
        g_autofree char *word = text_shell_word(glob);
        if (test < suite->tests + suite->n_listed)
            fprintf(sink->out, "skip = %s\n", word);
        else
            comment(sink, "", "%s is no test, and only -x leaves it out.", test->name);
    }
}

void exclusions_write_rules(const Run *run, const Sink *sink)
{
    g_autoptr(GPtrArray) causes = causes_of_some_failures(run, counts, NULL);
    g_autoptr(GPtrArray) by_suite = causes_by_suite(run, causes);
    comment(sink, "", "Rules for testfan's --config, which skip the tests that failed.");
    warn_if_incomplete(run, sink);
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const RunSuite *suite = &run->suites[i];
        const GArray *own = by_suite->pdata[i];
        if (!is_to_exclude(suite))
            continue;
        g_autofree char *glob = glob_of(suite->name, "*[]#;'\"\\ ");
        fprintf(sink->out, "\n[suite %s]\n", glob);
        for (guint j = 0; j < own->len; j++)
            write_skips(suite, &g_array_index(own, SuiteCause, j), sink);
        if (own->len == 0)
            comment(sink, "", "Its failures have no names, and only -x leaves it out.");
    }
}
