#include "runner/forecast/advice.h"

#include "proto/util/text.h"
#include "reports/write/output/json_stream.h"

#include <inttypes.h>

/* A time limit leaves this much room for the forecast's error, and these minutes for launching,
 * for the reports, and for the margin with which testfan stops before the limit. */
static const double LIMIT_FACTOR = 1.25;
enum { LIMIT_EXTRA_MINUTES = 2 };

/* More nodes are worth asking for while they take no more than this many times the node-hours. */
static const double MOST_COST_RATIO = 4.0 / 3;

enum { SHOWN_LEFT_OUT = 5 };

/* Returns a value for Slurm's --time. */
static ShortText time_limit(const Forecast *forecast)
{
    double us = LIMIT_FACTOR * (double)MAX(forecast->us, forecast->timed_us);
    int64_t minutes = (int64_t)(us / 60e6) + 1 + LIMIT_EXTRA_MINUTES;
    ShortText limit;
    g_snprintf(limit.text, sizeof limit.text, "%" PRId64 ":%02d:00", minutes / 60,
               (int)(minutes % 60));
    return limit;
}

static double node_hours(const Forecast *forecast)
{
    return forecast->nodes * (double)forecast->us / 3600e6;
}

static const Forecast *choose(const GPtrArray *forecasts)
{
    const Forecast *const *each = (const Forecast *const *)forecasts->pdata, *cheapest = each[0];
    for (guint i = 0; i < forecasts->len; i++)
        if (node_hours(each[i]) < node_hours(cheapest))
            cheapest = each[i];
    const Forecast *chosen = cheapest;
    for (guint i = 0; i < forecasts->len; i++)
        if (each[i]->us < chosen->us &&
            node_hours(each[i]) <= MOST_COST_RATIO * node_hours(cheapest))
            chosen = each[i];
    return chosen;
}

static uint32_t slots_per_node(const Forecast *forecast)
{
    return (uint32_t)(forecast->slots / forecast->nodes);
}

/* Notes */

#define NOTE(notes, ...) g_ptr_array_add(notes, g_strdup_printf(__VA_ARGS__))

static void note_run(GPtrArray *notes, const Workload *workload)
{
    const Run *run = workload->run;
    if (!run->knows.times)
        NOTE(notes, "The run was imported. Its start, its loads and its suites' needs are unknown, "
                    "and count as nothing.");
    if (*run->plan->parent_id)
        NOTE(notes, "The run is a rerun, and this is only the work that it repeated.");
    uint64_t unsampled = 0;
    for (uint32_t i = 0; i < run->n_suites; i++)
        unsampled += run->suites[i].unsampled;
    if (unsampled)
        NOTE(notes, "The run is a sample, and this is without the %s test%s that it left out.",
             text_count(unsampled).text, text_plural(unsampled));
    if (workload->guessed_tests)
        NOTE(notes,
             "The run has no duration for %s%s test%s, so %.0f%% of the tests' time is guessed.",
             workload->guessed_suites ? "about " : "", text_count(workload->guessed_tests).text,
             text_plural(workload->guessed_tests),
             100 * workload->guessed_us / MAX(workload->guessed_us + workload->measured_us, 1));
}

/* Whether the slots share their CPUs or GPUs, and more than they did. */
static bool is_more_crowded(uint32_t slots, uint32_t devices, uint32_t had_slots,
                            uint32_t had_devices)
{
    return devices && slots > devices &&
           (uint64_t)slots * had_devices > (uint64_t)had_slots * devices;
}

/* Returns the mean of the suites' peaks, each weighed by its time. */
static double usual_peak_mb(const Run *run)
{
    double mb_us = 0, us = 0;
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        mb_us += (double)(suite->peak_bytes >> 20) * (double)suite->test_us;
        us += (double)suite->test_us;
    }
    return mb_us / MAX(us, 1);
}

static void note_node(GPtrArray *notes, const Run *run, const Allocation *node, uint32_t slots)
{
    Allocation had = allocation_like(run);
    if (!node->jobs && (!node->memory_mb || (node->gpus && !node->gpu_memory_mb)))
        NOTE(notes, "Too little memory would mean fewer slots; see --memory-per-node%s.",
             node->gpus ? " and --gpu-memory" : "");
    if (node->memory_mb && slots * usual_peak_mb(run) > (double)node->memory_mb)
        NOTE(notes, "At about %.0f MB a process, memory would run short, and slots may stay idle.",
             usual_peak_mb(run));
    if (!run->knows.machine)
        return;
    if (!node->gpus != !had.gpus)
        NOTE(notes, "The durations were measured %s GPUs.", had.gpus ? "with" : "without");
    bool crowds_gpus = is_more_crowded(slots, node->gpus, had.jobs, had.gpus);
    if (crowds_gpus || is_more_crowded(slots, node->cpus, had.jobs, had.cpus))
        NOTE(notes,
             "More slots share a %s than in the run. Tests that keep it busy will be slower.",
             crowds_gpus ? "GPU" : "CPU");
}

static GPtrArray *find_notes(const Workload *workload, const Allocation *node,
                             const Forecast *forecast)
{
    GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
    note_run(notes, workload);
    note_node(notes, workload->run, node, slots_per_node(forecast));
    return notes;
}

/* Formats */

void advice_write_table(const Workload *workload, const Allocation *node,
                        const GPtrArray *forecasts, const Sink *sink)
{
    const Forecast *chosen = choose(forecasts);
    uint64_t tests = workload->measured_tests + workload->guessed_tests;
    uint32_t slots = slots_per_node(chosen);
    sink_line(sink, STYLE_PLAIN, "%s test%s of %s, on nodes of %u GPU%s, %u CPU%s and %u slot%s:",
              text_count(tests).text, text_plural(tests),
              text_duration((int64_t)(workload->measured_us + workload->guessed_us)).text,
              node->gpus, text_plural(node->gpus), node->cpus, text_plural(node->cpus), slots,
              text_plural(slots));
    sink_end_line(sink);
    sink_line(sink, STYLE_BOLD, "%5s %7s %8s %10s %8s %9s  %s", "nodes", "slots", "time",
              "--timings", "floor", "--time", "bounded by");
    for (guint i = 0; i < forecasts->len; i++) {
        const Forecast *forecast = forecasts->pdata[i];
        sink_line(sink, STYLE_PLAIN, "%5u %7s %8s %10s %8s %9s  %s", forecast->nodes,
                  text_count(forecast->slots).text, text_duration(forecast->us).text,
                  text_duration(forecast->timed_us).text, text_duration(forecast->floor_us).text,
                  time_limit(forecast).text, forecast->reason);
    }

    if (chosen->left_out->len)
        sink_heading(sink, STYLE_WARNING, "Suites that would not run, and are not counted",
                     chosen->left_out->len);
    for (guint i = 0; i < MIN(chosen->left_out->len, SHOWN_LEFT_OUT); i++)
        sink_line(sink, STYLE_PLAIN, "  %s", (const char *)chosen->left_out->pdata[i]);
    sink_rest(sink, SHOWN_LEFT_OUT, chosen->left_out->len);
    sink_end_line(sink);
    g_autoptr(GPtrArray) notes = find_notes(workload, node, chosen);
    for (guint i = 0; i < notes->len; i++)
        sink_line(sink, STYLE_WARNING, "%s", (const char *)notes->pdata[i]);
    sink_line(sink, STYLE_BOLD, "Ask for --nodes=%u --time=%s", chosen->nodes,
              time_limit(chosen).text);
}

static void write_strings(JsonStream *json, const char *key, const GPtrArray *strings)
{
    json_stream_open(json, key, '[');
    for (guint i = 0; i < strings->len; i++)
        json_stream_string(json, NULL, strings->pdata[i]);
    json_stream_close(json, ']');
}

static void write_forecast(JsonStream *json, const Forecast *forecast)
{
    json_stream_open_flat(json, NULL, '{');
    json_stream_integer(json, "nodes", forecast->nodes);
    json_stream_integer(json, "slots", (int64_t)forecast->slots);
    json_stream_seconds(json, "seconds", forecast->us);
    json_stream_seconds(json, "seconds_with_timings", forecast->timed_us);
    json_stream_seconds(json, "floor_seconds", forecast->floor_us);
    json_stream_string(json, "bound", forecast->bound);
    json_stream_string(json, "reason", forecast->reason);
    json_stream_string(json, "time_limit", time_limit(forecast).text);
    json_stream_close(json, '}');
}

void advice_write_json(const Workload *workload, const Allocation *node, const GPtrArray *forecasts,
                       const Sink *sink)
{
    const Forecast *chosen = choose(forecasts);
    JsonStream json = {.out = sink->out};
    json_stream_open(&json, NULL, '{');
    json_stream_integer(&json, "format", 1);
    json_stream_integer(&json, "gpus_per_node", node->gpus);
    json_stream_integer(&json, "cpus_per_node", node->cpus);
    json_stream_open(&json, "forecasts", '[');
    for (guint i = 0; i < forecasts->len; i++)
        write_forecast(&json, forecasts->pdata[i]);
    json_stream_close(&json, ']');
    json_stream_integer(&json, "advised_nodes", chosen->nodes);
    write_strings(&json, "left_out", chosen->left_out);
    g_autoptr(GPtrArray) notes = find_notes(workload, node, chosen);
    write_strings(&json, "notes", notes);
    json_stream_close(&json, '}');
}
