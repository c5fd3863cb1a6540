#include "reports/write/table/rows.h"

#include "proto/util/text.h"

#include <string.h>

enum {
    NAME_WIDTH_LIMIT = 60, /* A longer name pushes its own row to the right, not all of them. */
    TIME_WIDTH = 7,
    HEADING_AGAIN_AFTER = 40, /* Rows; the first heading has left the screen by then. */
};

static const struct {
    const char *heading;
    Tf__Outcome outcome;
    Style style;
    bool always; /* The others appear when they have something to show. */
} columns[] = {
    {"Passed", TF__OUTCOME__PASSED, STYLE_PLAIN, true},
    {"Failed", TF__OUTCOME__FAILED, STYLE_BAD, true},
    {"Errors", TF__OUTCOME__ERROR, STYLE_BAD, true},
    {"Crashed", TF__OUTCOME__CRASHED, STYLE_BAD, false},
    {"Timeout", TF__OUTCOME__TIMED_OUT, STYLE_BAD, false},
    {"Skipped", TF__OUTCOME__SKIPPED, STYLE_PLAIN, true},
    {"XFailed", TF__OUTCOME__XFAILED, STYLE_PLAIN, true},
    {"XPassed", TF__OUTCOME__XPASSED, STYLE_WARNING, false},
    {"Not run", TF__OUTCOME__NOT_RUN, STYLE_WARNING, false},
    {"Unknown", TF__OUTCOME__UNKNOWN, STYLE_PLAIN, false},
};

typedef struct {
    const Sink *sink;
    int name_width, tests_width;
    int widths[G_N_ELEMENTS(columns)]; /* Zero hides a column. */
} Layout;

static int printed_width(const char *text)
{
    g_autofree char *printed = text_one_line(text);
    int width = 0;
    for (const char *at = printed; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        width += g_unichar_iszerowidth(letter) ? 0 : 1 + g_unichar_iswide(letter);
    }
    return width;
}

static int column_width(const char *heading, uint32_t total)
{
    return (int)MAX(strlen(heading), strlen(text_count(total).text));
}

static Layout lay_out(const Run *run, const Sink *sink)
{
    Layout layout = {sink, (int)strlen("(rest)"), column_width("Tests", run->totals.tests), {0}};
    for (uint32_t i = 0; i < run->n_suites; i++) {
        int width = printed_width(run->suites[i].name);
        layout.name_width = MAX(layout.name_width, MIN(width, NAME_WIDTH_LIMIT));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        uint32_t total = run->totals.of[columns[i].outcome];
        if (columns[i].always || total > 0)
            layout.widths[i] = column_width(columns[i].heading, total);
    }
    return layout;
}

static void write_heading(const Layout *layout)
{
    sink_span(layout->sink, STYLE_BOLD, "%-*s  %*s", layout->name_width, "Suite",
              layout->tests_width, "Tests");
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        if (layout->widths[i])
            sink_span(layout->sink, STYLE_BOLD, "  %*s", layout->widths[i], columns[i].heading);
    sink_line(layout->sink, STYLE_BOLD, "  %*s", TIME_WIDTH, "Time");
}

static void write_cell(const Layout *layout, Style style, int width, const char *text, bool empty)
{
    sink_span(layout->sink, empty ? STYLE_DIM : style, "  %*s", width, empty ? "-" : text);
}

static void write_cells(const Layout *layout, const char *name, const Totals *totals, int64_t us)
{
    int padding = layout->name_width - printed_width(name);
    sink_span(layout->sink, STYLE_PLAIN, "%s%*s", name, MAX(padding, 0), "");
    write_cell(layout, STYLE_PLAIN, layout->tests_width, text_count(totals->tests).text,
               totals->tests == 0);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        uint32_t count = totals->of[columns[i].outcome];
        if (layout->widths[i])
            write_cell(layout, columns[i].style, layout->widths[i], text_count(count).text,
                       count == 0);
    }
    write_cell(layout, STYLE_PLAIN, TIME_WIDTH, text_duration(us).text, us == 0);
}

/* Rows come in this order, so that those that matter stand next to the sum. */
typedef enum { FINE, FLAKY, RERUN, KNOWN, UNFINISHED, FAILED, GIVEN_UP, UNLOADED } Standing;

static Standing standing_of(const RunSuite *suite)
{
    Judgement judgement = suite->judgement;
    if (judgement.verdict == VERDICT_INCOMPLETE)
        return UNFINISHED;
    if (judgement.reason == REASON_UNLOADED)
        return UNLOADED;
    if (judgement.verdict == VERDICT_FAILED)
        return judgement.reason == REASON_NOT_RUN ? GIVEN_UP : FAILED;
    if (judgement.reason == REASON_FORGIVEN)
        return KNOWN;
    if (suite->passed_on_rerun)
        return RERUN;
    return suite->totals.flaky > 0 ? FLAKY : FINE;
}

static int compare_rows(const void *left, const void *right)
{
    const RunSuite *a = *(RunSuite *const *)left, *b = *(RunSuite *const *)right;
    int order = (int)standing_of(a) - (int)standing_of(b);
    return order ? order : strcmp(a->name, b->name);
}

static void write_row(const Layout *layout, const RunSuite *suite)
{
    static const char *const remarks[] = {
        [FLAKY] = "flaky",           [RERUN] = "passed on rerun", [KNOWN] = "known failures",
        [UNFINISHED] = "unfinished", [FAILED] = "FAILED",         [GIVEN_UP] = "NOT COUNTED",
        [UNLOADED] = "NOT LOADED",
    };
    write_cells(layout, suite->name, &suite->totals, suite->test_us + suite->load_us);
    Standing standing = standing_of(suite);
    if (standing != FINE)
        sink_span(layout->sink, standing >= FAILED ? STYLE_BAD : STYLE_WARNING, "  %s",
                  remarks[standing]);
    sink_end_line(layout->sink);
}

/* What a log counts in its total, but under no suite. */
static void write_remainder(const Layout *layout, const Run *run)
{
    Totals rest = run->totals;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        const Totals *part = &run->suites[i].totals;
        rest.tests -= MIN(rest.tests, part->tests);
        for (int j = 0; j < OUTCOME_COUNT; j++)
            rest.of[j] -= MIN(rest.of[j], part->of[j]);
    }
    if (rest.tests == 0)
        return;
    write_cells(layout, "(rest)", &rest, 0);
    sink_end_line(layout->sink);
}

static void write_rule(const Layout *layout)
{
    int width = layout->name_width + 2 + layout->tests_width + 2 + TIME_WIDTH;
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        width += layout->widths[i] ? 2 + layout->widths[i] : 0;
    g_autofree char *rule = g_strnfill((gsize)width, '-');
    sink_line(layout->sink, STYLE_DIM, "%s", rule);
}

void table_rows_write(const Run *run, const Sink *sink)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_sized_new(run->n_suites);
    int64_t all_us = 0;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        g_ptr_array_add(rows, &run->suites[i]);
        all_us += run->suites[i].test_us + run->suites[i].load_us;
    }
    g_ptr_array_sort(rows, compare_rows);

    Layout layout = lay_out(run, sink);
    write_heading(&layout);
    write_remainder(&layout, run);
    for (guint i = 0; i < rows->len; i++)
        write_row(&layout, rows->pdata[i]);
    write_rule(&layout);
    if (rows->len > HEADING_AGAIN_AFTER)
        write_heading(&layout);
    write_cells(&layout, "Total", &run->totals, all_us);
    sink_end_line(sink);
}
