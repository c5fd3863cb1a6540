#include "reports/write/diff/diff.h"

#include "proto/util/text.h"

#include <string.h>

void diff_write_list(const ChangeList *list, const Sink *sink, size_t max_rows)
{
    if (list->count == 0)
        return;
    Style style = list->regression             ? STYLE_BAD
                  : strcmp(list->key, "fixed") ? STYLE_BOLD
                                               : STYLE_GOOD;
    sink_heading(sink, style, list->title, list->count);
    g_autoptr(GPtrArray) sample = compare_sample(list, max_rows);
    for (guint i = 0; i < sample->len; i++) {
        const Tf__Comparison__Change *change = sample->pdata[i];
        g_autofree char *remark = compare_remark(change);
        sink_line(sink, STYLE_PLAIN, "  %s::%s", change->suite, change->name);
        if (*remark)
            sink_line(sink, STYLE_DIM, "      %s", remark);
    }
    sink_rest(sink, max_rows, list->count);
}

static void write_environment(const Tf__Comparison *comparison, const Sink *sink, size_t max_rows)
{
    size_t count = comparison->n_environment;
    sink_heading(sink, STYLE_BOLD, "Changes in the environment", count);
    for (size_t i = 0; i < MIN(count, max_rows); i++) {
        const Tf__Comparison__FactChange *fact = comparison->environment[i];
        sink_line(sink, STYLE_PLAIN, "  %s: %s -> %s", fact->key,
                  *fact->old_value ? fact->old_value : "(absent)",
                  *fact->new_value ? fact->new_value : "(absent)");
    }
    sink_rest(sink, max_rows, count);
}

void diff_write_circumstances(const Tf__Comparison *comparison, const Sink *sink, size_t max_rows)
{
    if (comparison->n_environment)
        write_environment(comparison, sink, max_rows);
    if (comparison->n_notes)
        sink_end_line(sink);
    for (size_t i = 0; i < comparison->n_notes; i++)
        sink_line(sink, STYLE_WARNING, "%s", comparison->notes[i]);
}

void diff_write_table(const Tf__Comparison *comparison, const char *new_path, const Sink *sink)
{
    enum { ROWS_SHOWN = 100 };
    sink_line(sink, STYLE_BOLD, "From %s to %s", comparison->old_path, new_path);
    for (int i = 0; i < CHANGE_LISTS; i++) {
        ChangeList list = changes_list(comparison, i);
        diff_write_list(&list, sink, ROWS_SHOWN);
    }
    diff_write_circumstances(comparison, sink, ROWS_SHOWN);

    g_autofree char *conclusion = diff_conclusion(comparison);
    g_autofree char *summary = compare_summary(comparison);
    Style all_clear = comparison->n_notes ? STYLE_WARNING : STYLE_GOOD;
    sink_end_line(sink);
    sink_span(sink, changes_regressions(comparison) ? STYLE_BAD : all_clear, "%s", conclusion);
    sink_line(sink, STYLE_PLAIN, " (%s)", summary);
}

static void write_change(JsonStream *json, const Tf__Comparison__Change *change)
{
    json_stream_open_flat(json, NULL, '{');
    json_stream_string(json, "suite", change->suite);
    json_stream_string(json, "name", change->name);
    json_stream_string(json, "old", outcome_name(change->old_outcome));
    json_stream_string(json, "new", outcome_name(change->new_outcome));
    json_stream_seconds(json, "old_seconds", (int64_t)change->old_us);
    json_stream_seconds(json, "new_seconds", (int64_t)change->new_us);
    json_stream_string(json, "message", change->message);
    if (*change->before)
        json_stream_string(json, "before", change->before);
    json_stream_close(json, '}');
}

void diff_write_json(const Tf__Comparison *comparison, JsonStream *json, const char *key)
{
    json_stream_open(json, key, '{');
    json_stream_integer(json, "format", 1);
    json_stream_string(json, "old", comparison->old_path);
    json_stream_integer(json, "regressions", (int64_t)changes_regressions(comparison));
    json_stream_integer(json, "unselected", comparison->unselected);
    json_stream_open(json, "notes", '[');
    for (size_t i = 0; i < comparison->n_notes; i++)
        json_stream_string(json, NULL, comparison->notes[i]);
    json_stream_close(json, ']');

    for (int i = 0; i < CHANGE_LISTS; i++) {
        ChangeList list = changes_list(comparison, i);
        json_stream_open(json, list.key, '[');
        for (size_t j = 0; j < list.count; j++)
            write_change(json, list.changes[j]);
        json_stream_close(json, ']');
    }

    json_stream_open(json, "environment", '[');
    for (size_t i = 0; i < comparison->n_environment; i++) {
        const Tf__Comparison__FactChange *fact = comparison->environment[i];
        json_stream_open_flat(json, NULL, '{');
        json_stream_string(json, "key", fact->key);
        json_stream_string(json, "old", *fact->old_value ? fact->old_value : NULL);
        json_stream_string(json, "new", *fact->new_value ? fact->new_value : NULL);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
    json_stream_close(json, '}');
}

char *diff_conclusion(const Tf__Comparison *comparison)
{
    size_t count = changes_regressions(comparison);
    if (count)
        return g_strdup_printf("%s regression%s", text_count(count).text, text_plural(count));
    return g_strdup(comparison->n_notes ? "No regression found" : "No regression");
}
