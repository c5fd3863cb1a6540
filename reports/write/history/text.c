/* A history for people: as a table and as Markdown. */
#include "reports/write/history/history.h"

#include "proto/util/text.h"
#include "reports/write/markdown/page.h"

#include <string.h>
#include <time.h>

enum { TESTS_SHOWN = 30, NAME_WIDTH_MAX = 40 };

static ShortText started(const Night *night)
{
    ShortText text = {"?"};
    time_t seconds = (time_t)(night->started_unix_ms / 1000);
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(text.text, sizeof text.text, "%Y-%m-%d %H:%M", &local);
    return text;
}

static const char *verdict_word(const Night *night)
{
    return night->damaged ? "damaged" : verdict_name(night->verdict);
}

static char *describe_streak(const History *history, const HistoryTest *test)
{
    return g_strdup_printf("since %s, %u run%s%s%s%s", history_night(history, test->since)->name,
                           test->streak, text_plural(test->streak), test->known ? ", known" : "",
                           *test->message ? ": " : "", test->message);
}

static char *describe_flakiness(G_GNUC_UNUSED const History *history, const HistoryTest *test)
{
    GString *text = g_string_new(NULL);
    if (test->flaky_nights)
        g_string_printf(text, "passed on a retry in %u run%s", test->flaky_nights,
                        text_plural(test->flaky_nights));
    if (test->streaks > 1)
        g_string_append_printf(text, "%sbegan to fail %u times", text->len ? ", " : "",
                               test->streaks);
    return g_string_free(text, false);
}

typedef char *(*Describe)(const History *history, const HistoryTest *test);

static void write_nights(const History *history, const Sink *sink)
{
    static const Style styles[] = {[VERDICT_PASSED] = STYLE_GOOD,
                                   [VERDICT_FAILED] = STYLE_BAD,
                                   [VERDICT_INCOMPLETE] = STYLE_WARNING};
    int width = (int)strlen("Run");
    for (guint i = 0; i < history->nights->len; i++)
        width = MAX(width, (int)MIN(strlen(history_night(history, i)->name), NAME_WIDTH_MAX));
    sink_line(sink, STYLE_BOLD, "%-*s  %-16s  %-10s %9s %8s %7s %7s %6s %8s %7s", width, "Run",
              "Started", "Verdict", "Tests", "Failing", "Began", "Ended", "Flaky", "Skipped",
              "Time");
    for (guint i = 0; i < history->nights->len; i++) {
        const Night *night = history_night(history, i);
        const Totals *totals = &night->totals;
        sink_span(sink, STYLE_PLAIN, "%-*s  %-16s  ", width, night->name, started(night).text);
        sink_span(sink, styles[night->verdict], "%-10s", verdict_word(night));
        sink_line(sink, STYLE_PLAIN, " %9s %8s %7s %7s %6s %8s %7s", text_count(totals->tests).text,
                  text_count(totals->failing).text, text_count(night->began).text,
                  text_count(night->ended).text, text_count(totals->flaky).text,
                  text_count(totals->of[TF__OUTCOME__SKIPPED]).text,
                  text_duration(night->elapsed_us).text);
    }
}

static void write_tests(const History *history, const Sink *sink, const char *title,
                        const GPtrArray *tests, Describe describe)
{
    if (tests->len == 0)
        return;
    sink_end_line(sink);
    sink_line(sink, STYLE_BOLD, "%s (%s):", title, text_count(tests->len).text);
    for (guint i = 0; i < MIN(tests->len, TESTS_SHOWN); i++) {
        const HistoryTest *test = tests->pdata[i];
        g_autofree char *remark = describe(history, test);
        sink_line(sink, STYLE_PLAIN, "  %s::%s", test->suite, test->name);
        sink_line(sink, STYLE_DIM, "      %s", remark);
    }
    if (tests->len > TESTS_SHOWN)
        sink_line(sink, STYLE_DIM, "  ... and %s more; --format json has all",
                  text_count(tests->len - TESTS_SHOWN).text);
}

void history_write_table(const History *history, const Sink *sink)
{
    write_nights(history, sink);
    write_tests(history, sink, "Failing, the newest first", history->failing, describe_streak);
    write_tests(history, sink, "Flakiest", history->flakiest, describe_flakiness);
    if (history->left_out->len)
        sink_end_line(sink);
    for (guint i = 0; i < history->left_out->len; i++)
        sink_line(sink, STYLE_DIM, "Left out %s", (char *)history->left_out->pdata[i]);
}

static void add_tests(const History *history, Markdown *page, const char *title,
                      const GPtrArray *tests, Describe describe)
{
    if (tests->len == 0)
        return;
    markdown_open(page, true, title, tests->len);
    for (guint i = 0; i < MIN(tests->len, page->max_rows); i++) {
        const HistoryTest *test = tests->pdata[i];
        g_autofree char *remark = describe(history, test);
        markdown_add_test(page, test->suite, test->name, remark);
    }
    markdown_end_rows(page, tests->len);
    markdown_close(page);
}

static void render(Markdown *page, const void *subject)
{
    const History *history = subject;
    guint count = history->nights->len;
    markdown_add(page,
                 "## Test history\n\n"
                 "| Run | Started | Verdict | Tests | Failing | Began | Ended | Flaky | Time |\n"
                 "| --- | --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |\n");
    for (guint i = 0; i < MIN(count, page->max_rows); i++) {
        const Night *night = history_night(history, count - 1 - i);
        markdown_add(page, "| %c | %c | %t %t | %n | %n | %n | %n | %n | %t |\n", night->name,
                     started(night).text, markdown_verdict_sign(night->verdict),
                     verdict_word(night), (size_t)night->totals.tests,
                     (size_t)night->totals.failing, (size_t)night->began, (size_t)night->ended,
                     (size_t)night->totals.flaky, text_duration(night->elapsed_us).text);
    }
    markdown_end_rows(page, count);
    add_tests(history, page, "Failing, the newest first", history->failing, describe_streak);
    add_tests(history, page, "Flakiest", history->flakiest, describe_flakiness);
    for (guint i = 0; i < MIN(history->left_out->len, page->max_rows); i++)
        markdown_add(page, "\nLeft out %t\n", history->left_out->pdata[i]);
    markdown_end_rows(page, history->left_out->len);
}

void history_write_markdown(const History *history, const Sink *sink)
{
    markdown_fit(render, history, sink);
}
