#include "worker/adapters/gtest/gtest.h"

#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "worker/adapters/gtest/batch.h"
#include "worker/adapters/gtest/find.h"
#include "worker/adapters/gtest/flags.h"
#include "worker/adapters/gtest/list.h"
#include "worker/adapters/gtest/stream.h"
#include "worker/adapters/parts/single.h"

#include <string.h>
#include <unistd.h>

/* Linux takes 128 KiB in one argument. --gtest_flagfile has no such limit, but builds with Abseil
 * lack it, and before 1.12 a filter costs its length for each test. */
enum { MAX_FILTER_BYTES = 96 << 10 };

typedef struct {
    Task *task;
    GPtrArray *argv;  /* What all its processes begin with. */
    GPtrArray *names; /* NULL while they are being listed. */
    char *report;     /* The file that a process writes. */
    bool run_disabled;

    GtestConsole console;
    GtestStream *stream; /* These two are there while a batch runs. */
    GtestBatch *batch;
    uv_idle_t idle; /* Output cannot be drained from within its callback. */
} Gtest;

static void launch(Gtest *gtest, const char *const *flags)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    for (guint i = 0; i < gtest->argv->len; i++)
        g_ptr_array_add(argv, gtest->argv->pdata[i]);
    g_ptr_array_add(argv, "--gtest_color=no");
    do
        g_ptr_array_add(argv, (char *)*flags);
    while (*flags++);
    unlink(gtest->report);
    task_launch(gtest->task,
                &(Launch){.argv = (const char *const *)argv->pdata, .env = gtest_unset});
}

static void *gtest_open(Task *task)
{
    Gtest *gtest = g_new0(Gtest, 1);
    gtest->task = task;
    gtest->argv = gtest_flags_argv(task_suite(task), task_settings(task));
    gtest->run_disabled = gtest_flags_run_disabled(gtest->argv, task_environment(task));
    gtest->report = g_build_filename(task_scratch(task), "gtest.report", NULL);
    gtest->console = (GtestConsole){.task = task, .text = g_string_new(NULL)};
    uv_idle_init(task_loop(task), &gtest->idle);
    gtest->idle.data = gtest;

    g_autofree char *output = g_strconcat("--gtest_output=json:", gtest->report, NULL);
    launch(gtest, (const char *[]){"--gtest_list_tests", output, NULL});
    return gtest;
}

static void fail_task(Gtest *gtest, const char *message)
{
    Tf__Attempt fault = TF__ATTEMPT__INIT;
    fault.outcome = TF__OUTCOME__ERROR;
    fault.message = (char *)message;
    task_fault(gtest->task, &fault);
    task_done(gtest->task);
}

static void take_list(Gtest *gtest, const Exit *exit)
{
    if (exit->status || exit->signal || exit->timed_out || exit->problem) {
        task_died(gtest->task, exit);
        return;
    }
    gtest->names = gtest_list_read(gtest->report, gtest->console.text->str);
    g_string_truncate(gtest->console.text, 0);
    if (!gtest->names) {
        fail_task(gtest, "the binary gave no list of tests for --gtest_list_tests");
        return;
    }
    Tf__TestList list = TF__TEST_LIST__INIT;
    list.names = (char **)gtest->names->pdata;
    list.n_names = gtest->names->len;
    task_loaded(gtest->task, &list, "gtest");
}

/* Output that came before the events were read is older than any event still to come, so it belongs
 * where they leave off. Output that is drained after them has all that went before them. */
static bool pump(Gtest *gtest, bool to_end)
{
    size_t settled_bytes = gtest->console.text->len;
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    bool has_all = gtest_stream_read(gtest->stream, lines, to_end);
    if (lines->len > 0)
        task_drain_output(gtest->task);
    for (guint i = 0; i < lines->len; i++)
        gtest_batch_event(gtest->batch, lines->pdata[i]);
    gtest_console_flush(&gtest->console, has_all ? settled_bytes : 0, true);
    return has_all;
}

static void on_readable(void *state)
{
    pump(state, false);
}

static void on_idle(uv_idle_t *idle)
{
    uv_idle_stop(idle);
    pump(idle->data, false);
}

static void gtest_output(void *state, const char *bytes, size_t length)
{
    Gtest *gtest = state;
    if (gtest->batch)
        uv_idle_start(&gtest->idle, on_idle);
    else
        task_output(gtest->task, bytes, length);
    if (gtest->batch || gtest->console.text->len < LIMIT_LIST_BYTES)
        g_string_append_len(gtest->console.text, bytes, length);
}

static void gtest_drain(void *state)
{
    Gtest *gtest = state;
    if (!gtest->batch)
        return;
    pump(gtest, false);
    task_drain_output(gtest->task);
    gtest_batch_settle(gtest->batch);
}

static bool gtest_is_disabled(void *state, uint32_t test)
{
    const Gtest *gtest = state;
    return !gtest->run_disabled && gtest_list_is_disabled(gtest->names->pdata[test]);
}

static void skip_disabled(Gtest *gtest, uint32_t test)
{
    Tf__Attempt result = TF__ATTEMPT__INIT;
    result.outcome = TF__OUTCOME__SKIPPED;
    result.message = "disabled";
    task_test_ended(gtest->task, test, &result);
}

/* Takes the next tests, and returns the flag that selects them; NULL if there are none. */
static char *take_batch(Gtest *gtest)
{
    g_autoptr(GString) filter = g_string_new(NULL);
    for (uint32_t test; filter->len < MAX_FILTER_BYTES && task_take(gtest->task, &test);) {
        if (gtest_is_disabled(gtest, test)) {
            skip_disabled(gtest, test);
            continue;
        }
        if (!gtest->batch)
            gtest->batch = gtest_batch_new(gtest->task, gtest->names, &gtest->console);
        gtest_batch_add(gtest->batch, test);
        g_string_append(filter, filter->len ? ":" : "--gtest_filter=");
        gtest_list_append_pattern(filter, gtest->names->pdata[test]);
    }
    return gtest->batch ? g_strdup(filter->str) : NULL;
}

static void end_batch(Gtest *gtest)
{
    uv_idle_stop(&gtest->idle);
    g_clear_pointer(&gtest->stream, gtest_stream_free);
    g_clear_pointer(&gtest->batch, gtest_batch_free);
    gtest->console.test = NULL;
}

static void gtest_feed(void *state)
{
    Gtest *gtest = state;
    if (!gtest->names || gtest->batch)
        return;
    g_autofree char *filter = take_batch(gtest);
    if (!filter) {
        if (task_is_finished(gtest->task))
            task_done(gtest->task);
        return;
    }
    g_autoptr(GError) error = NULL;
    gtest->stream = gtest_stream_new(task_loop(gtest->task), on_readable, gtest, &error);
    if (!gtest->stream) {
        end_batch(gtest);
        fail_task(gtest, error->message);
        return;
    }
    g_autofree char *stream = gtest_stream_flag(gtest->stream);
    g_autofree char *output = g_strconcat("--gtest_output=xml:", gtest->report, NULL);
    launch(gtest, (const char *[]){filter, stream, output, NULL});
}

static void gtest_exited(void *state, const Exit *exit)
{
    Gtest *gtest = state;
    if (!gtest->batch) {
        take_list(gtest, exit);
        return;
    }
    while (!pump(gtest, true))
        continue;
    gtest_batch_settle(gtest->batch);
    gtest_console_flush(&gtest->console, gtest->console.text->len, false);
    bool finished = gtest_batch_finish(gtest->batch, exit, gtest->report);
    end_batch(gtest);
    if (finished)
        gtest_feed(gtest);
    else
        task_died(gtest->task, exit);
}

static char *gtest_command(void *state, const char *test)
{
    const Gtest *gtest = state;
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_autoptr(GString) filter = g_string_new("--gtest_filter=");
    for (guint i = 0; i < gtest->argv->len; i++)
        if (!test || !g_str_has_prefix(gtest->argv->pdata[i], filter->str))
            g_ptr_array_add(words, gtest->argv->pdata[i]);
    if (test) {
        gtest_list_append_pattern(filter, test);
        g_ptr_array_add(words, filter->str);
    }
    g_ptr_array_add(words, NULL);
    return text_shell_command((const char *const *)words->pdata);
}

static void on_closed(uv_handle_t *idle)
{
    g_free(idle->data);
}

static void gtest_free(void *state)
{
    Gtest *gtest = state;
    end_batch(gtest);
    g_clear_pointer(&gtest->names, g_ptr_array_unref);
    g_ptr_array_unref(gtest->argv);
    g_string_free(gtest->console.text, true);
    g_free(gtest->report);
    uv_close((uv_handle_t *)&gtest->idle, on_closed);
}

const Adapter gtest_adapter = {
    .name = "gtest",
    .claims = gtest_claims,
    .discover = gtest_discover,
    .open = gtest_open,
    .feed = gtest_feed,
    .is_disabled = gtest_is_disabled,
    .drain = gtest_drain,
    .output = gtest_output,
    .exited = gtest_exited,
    .command = gtest_command,
    .free = gtest_free,
};
