/* The timeline, in the Trace Event format that Perfetto and Chrome open. A rank is a process, a
 * slot is a thread, and a suite's slice holds those of its load and its tests. */
#include "reports/write/data/data.h"

#include "reports/analysis/usage.h"
#include "reports/write/output/json_stream.h"

#include <string.h>

/* Where the slices of a task go. Viewers drop slices that overlap without nesting, which the
 * clocks of two nodes can bring about, so each is kept behind the one before it. */
typedef struct {
    uint32_t process, thread;
    int64_t start_us, end_us;
    int64_t free_from_us;
} Placement;

typedef struct {
    const RunTest *test;
    const RunAttempt *attempt;
} Slice;

typedef struct {
    JsonStream json;
    const Run *run;
    GHashTable *placements; /* By RunTask. */
} Trace;

static void open_event(JsonStream *json, const char *phase, const char *name, uint32_t process,
                       uint32_t thread)
{
    json_stream_open_flat(json, NULL, '{');
    json_stream_string(json, "ph", phase);
    json_stream_string(json, "name", name);
    json_stream_integer(json, "pid", process);
    json_stream_integer(json, "tid", thread);
}

static void close_event(JsonStream *json)
{
    json_stream_close(json, '}');
    json_stream_close(json, '}');
}

static void write_name(JsonStream *json, const char *what, uint32_t process, uint32_t thread,
                       const char *name)
{
    open_event(json, "M", what, process, thread);
    json_stream_open(json, "args", '{');
    json_stream_string(json, "name", name);
    close_event(json);
}

/* Leaves the slice's arguments open. */
static void open_slice(JsonStream *json, const Placement *placement, const char *category,
                       const char *name, int64_t start_us, int64_t end_us)
{
    open_event(json, "X", name, placement->process, placement->thread);
    json_stream_string(json, "cat", category);
    json_stream_integer(json, "ts", start_us);
    json_stream_integer(json, "dur", end_us - start_us);
    json_stream_open(json, "args", '{');
}

static void open_inner_slice(JsonStream *json, Placement *placement, const char *category,
                             const char *name, int64_t start_us, int64_t duration_us)
{
    start_us = CLAMP(start_us, placement->free_from_us, placement->end_us);
    placement->free_from_us = MIN(start_us + duration_us, placement->end_us);
    open_slice(json, placement, category, name, start_us, placement->free_from_us);
}

static void write_task(Trace *trace, const RunTask *task, Placement *placement)
{
    JsonStream *json = &trace->json;
    g_autofree char *gpus = g_strjoinv(",", (char **)task->gpus);
    open_slice(json, placement, "suite", trace->run->suites[task->suite].name, placement->start_us,
               placement->end_us);
    json_stream_string(json, "gpus", gpus);
    json_stream_string(json, "framework", task->framework);
    json_stream_boolean(json, "trial", task->purpose != TF__PURPOSE__WORK);
    close_event(json);
    if (task->load_us > 0) {
        open_inner_slice(json, placement, "load", "load", task->started_at_us, task->load_us);
        json_stream_boolean(json, "preloaded", task->preloaded);
        close_event(json);
    }
}

static void write_lane(Trace *trace, const Lane *lane, uint32_t process, uint32_t thread)
{
    g_autofree char *name = g_strdup_printf("slot %u", lane->slot);
    write_name(&trace->json, "thread_name", process, thread, name);
    int64_t free_from_us = 0;
    for (guint i = 0; i < lane->tasks->len; i++) {
        const RunTask *task = lane->tasks->pdata[i];
        int64_t start_us = MAX(task->started_at_us, free_from_us);
        free_from_us = MAX(task->ended_at_us, start_us);
        Placement *placement = g_new(Placement, 1);
        *placement = (Placement){process, thread, start_us, free_from_us, start_us};
        g_hash_table_insert(trace->placements, (void *)task, placement);
        write_task(trace, task, placement);
    }
}

static void write_lanes(Trace *trace)
{
    g_autoptr(GArray) lanes = usage_lanes(trace->run);
    uint32_t process = 0;
    for (guint i = 0; i < lanes->len; i++) {
        const Lane *lane = &g_array_index(lanes, Lane, i);
        if (i == 0 || lane[-1].rank != lane->rank || strcmp(lane[-1].node, lane->node) != 0) {
            g_autofree char *name = g_strdup_printf("%s rank %u", lane->node, lane->rank);
            /* Linux's tools take equal ids for a process and its main thread. */
            process = i + 1;
            write_name(&trace->json, "process_name", process, process, name);
        }
        write_lane(trace, lane, process, i + 1);
    }
}

static int compare_slices(const void *left, const void *right)
{
    uint32_t a = ((const Slice *)left)->attempt->serial,
             b = ((const Slice *)right)->attempt->serial;
    return (a > b) - (a < b);
}

static void write_tests(Trace *trace, const RunSuite *suite)
{
    g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(Slice));
    for (uint32_t i = 0; i < suite->n_tests; i++)
        for (const RunAttempt *tried = suite->tests[i].last; tried; tried = tried->previous)
            if (tried->task && tried->outcome != TF__OUTCOME__NOT_RUN)
                g_array_append_vals(slices, &(Slice){&suite->tests[i], tried}, 1);
    g_array_sort(slices, compare_slices);

    for (guint i = 0; i < slices->len; i++) {
        const Slice *slice = &g_array_index(slices, Slice, i);
        const RunAttempt *attempt = slice->attempt;
        open_inner_slice(&trace->json, g_hash_table_lookup(trace->placements, attempt->task),
                         "test", slice->test->name, attempt->started_at_us, attempt->duration_us);
        json_stream_string(&trace->json, "outcome", outcome_name(attempt->outcome));
        close_event(&trace->json);
    }
}

void trace_write(const Run *run, const Sink *sink)
{
    g_autoptr(GHashTable) placements = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Trace trace = {.json.out = sink->out, .run = run, .placements = placements};
    json_stream_open(&trace.json, NULL, '{');
    json_stream_string(&trace.json, "displayTimeUnit", "ms");
    json_stream_open(&trace.json, "traceEvents", '[');
    write_lanes(&trace);
    for (uint32_t i = 0; i < run->n_suites; i++)
        write_tests(&trace, &run->suites[i]);
    json_stream_close(&trace.json, ']');
    json_stream_close(&trace.json, '}');
}
