/* A history for programs, and for the page that html/history.js makes of the same data. */
#include "reports/write/history/history.h"

#include "reports/write/html/page.h"
#include "reports/write/output/json_stream.h"

enum { PAGE_TESTS = 2000 };

static void write_night(JsonStream *json, const Night *night)
{
    json_stream_open_flat(json, NULL, '{');
    json_stream_string(json, "name", night->name);
    json_stream_integer(json, "created", night->started_unix_ms / 1000);
    json_stream_string(json, "verdict", verdict_name(night->verdict));
    json_stream_boolean(json, "damaged", night->damaged);
    json_stream_seconds(json, "seconds", night->elapsed_us);
    json_stream_integer(json, "failing", night->totals.failing);
    json_stream_integer(json, "began_failing", night->began);
    json_stream_integer(json, "stopped_failing", night->ended);
    json_stream_open(json, "totals", '{');
    json_stream_integer(json, "tests", night->totals.tests);
    for (int i = 0; i < OUTCOME_COUNT; i++)
        json_stream_integer(json, outcome_name((Tf__Outcome)i), night->totals.of[i]);
    json_stream_integer(json, "flaky", night->totals.flaky);
    json_stream_close(json, '}');
    json_stream_close(json, '}');
}

static void write_tests(JsonStream *json, const History *history, const char *key,
                        const GPtrArray *tests, guint max_tests)
{
    g_autofree char *count_key = g_strconcat(key, "_count", NULL);
    json_stream_integer(json, count_key, tests->len);
    json_stream_open(json, key, '[');
    for (guint i = 0; i < MIN(tests->len, max_tests); i++) {
        const HistoryTest *test = tests->pdata[i];
        json_stream_open_flat(json, NULL, '{');
        json_stream_string(json, "suite", test->suite);
        json_stream_string(json, "name", test->name);
        json_stream_string(json, "message", test->message);
        json_stream_boolean(json, "known", test->known);
        json_stream_string(json, "since",
                           test->failing ? history_night(history, test->since)->name : NULL);
        json_stream_string(json, "last_failed",
                           test->streaks ? history_night(history, test->last_failed)->name : NULL);
        json_stream_integer(json, "runs", test->failing ? test->streak : 0);
        json_stream_integer(json, "failing_streaks", test->streaks);
        json_stream_integer(json, "flaky_runs", test->flaky_nights);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_history(const History *history, FILE *out, guint max_tests)
{
    g_autofree char *name = html_folder_name(history->folder);
    JsonStream json = {.out = out};
    json_stream_open(&json, NULL, '{');
    json_stream_integer(&json, "format", 1);
    json_stream_string(&json, "name", name);
    json_stream_open(&json, "runs", '[');
    for (guint i = 0; i < history->nights->len; i++)
        write_night(&json, history_night(history, i));
    json_stream_close(&json, ']');
    write_tests(&json, history, "failing", history->failing, max_tests);
    write_tests(&json, history, "flakiest", history->flakiest, max_tests);
    json_stream_open(&json, "left_out", '[');
    for (guint i = 0; i < history->left_out->len; i++)
        json_stream_string(&json, NULL, history->left_out->pdata[i]);
    json_stream_close(&json, ']');
    json_stream_close(&json, '}');
}

void history_write_json(const History *history, const Sink *sink)
{
    write_history(history, sink->out, G_MAXUINT);
}

void history_write_html(const History *history, const Sink *sink)
{
    static const char *const scripts[] = {"common.js", "history.js", NULL};
    g_autofree char *json = NULL;
    size_t bytes;
    FILE *memory = open_memstream(&json, &bytes);
    if (!memory)
        g_error("out of memory");
    write_history(history, memory, PAGE_TESTS);
    fclose(memory);

    g_autofree char *name = html_folder_name(history->folder);
    g_autofree char *title = g_strconcat(name, ": test history", NULL);
    html_page_open(sink->out, title, json, scripts);
    html_page_close(sink->out, scripts);
}
