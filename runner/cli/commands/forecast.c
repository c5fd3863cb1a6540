/* forecast.c - testfan forecast. */
#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "runner/cli/commands/commands.h"
#include "runner/cli/settings.h"
#include "runner/forecast/advice.h"

/* As typed; NULL where not given. */
typedef struct {
    char *nodes, *gpus, *cpus, *memory, *gpu_memory, *jobs, *format;
} ForecastOptions;

static void forecast_options_clear(ForecastOptions *given)
{
    char *values[] = {given->nodes,      given->gpus, given->cpus,  given->memory,
                      given->gpu_memory, given->jobs, given->format};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        g_free(values[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ForecastOptions, forecast_options_clear)

/* Returns an array of uint32_t. */
static GArray *parse_nodes(const char *list, GError **error)
{
    g_auto(GStrv) words = g_strsplit(list, ",", -1);
    if (g_strv_length(words) > LIMIT_FORECASTS) {
        fail(error, "--nodes takes at most %d numbers", LIMIT_FORECASTS);
        return NULL;
    }
    g_autoptr(GArray) counts = g_array_new(false, false, sizeof(uint32_t));
    for (char **word = words; *word; word++) {
        uint32_t count = 0;
        if (!settings_number("--nodes", g_strstrip(*word), 1, LIMIT_FORECAST_NODES, &count, error))
            return NULL;
        g_array_append_val(counts, count);
    }
    return g_steal_pointer(&counts);
}

static bool set_memory(const char *option, const char *text, uint64_t *mb, GError **error)
{
    if (!text || text_parse_memory(text, mb, error))
        return true;
    g_prefix_error(error, "%s: ", option);
    return false;
}

/* A node that the user describes gets its slots by testfan's rule, and not those of the run. */
static bool describe_node(Allocation *node, const ForecastOptions *given, GError **error)
{
    if (given->gpus || given->cpus || given->memory || given->gpu_memory)
        node->jobs = 0;
    if (given->gpus || given->cpus)
        node->memory_mb = 0;
    return settings_number("--gpus-per-node", given->gpus, 0, LIMIT_FORECAST_GPUS, &node->gpus,
                           error) &&
           settings_number("--cpus-per-node", given->cpus, 1, LIMIT_SLOTS, &node->cpus, error) &&
           settings_number("--jobs", given->jobs, 1, LIMIT_SLOTS, &node->jobs, error) &&
           set_memory("--memory-per-node", given->memory, &node->memory_mb, error) &&
           set_memory("--gpu-memory", given->gpu_memory, &node->gpu_memory_mb, error);
}

static bool print_forecasts(const Run *run, const ForecastOptions *given, const GArray *counts,
                            GError **error)
{
    Allocation node = allocation_like(run);
    if (!describe_node(&node, given, error))
        return false;
    g_autoptr(Workload) workload = workload_new(run, error);
    if (!workload)
        return false;
    g_autoptr(GPtrArray) forecasts = g_ptr_array_new_with_free_func((GDestroyNotify)forecast_free);
    for (guint i = 0; i < counts->len; i++) {
        node.nodes = g_array_index(counts, uint32_t, i);
        Forecast *forecast = forecast_new(workload, &node, error);
        if (!forecast)
            return false;
        g_ptr_array_add(forecasts, forecast);
    }
    Sink sink = command_sink();
    bool json = g_strcmp0(given->format, "json") == 0;
    (json ? advice_write_json : advice_write_table)(workload, &node, forecasts, &sink);
    return true;
}

static Status forecast_main(const Command *command, char **argv, GError **error)
{
    g_auto(ForecastOptions) given = {0};
    const GOptionEntry own[] = {
        {"nodes", 0, 0, G_OPTION_ARG_FILENAME, &given.nodes, "Numbers of nodes to try (1,2,4,8)",
         "LIST"},
        {"gpus-per-node", 0, 0, G_OPTION_ARG_FILENAME, &given.gpus, "GPUs of each node (as in RUN)",
         "N"},
        {"cpus-per-node", 0, 0, G_OPTION_ARG_FILENAME, &given.cpus, "CPUs of each node (as in RUN)",
         "N"},
        {"memory-per-node", 0, 0, G_OPTION_ARG_FILENAME, &given.memory,
         "Memory of each node (enough)", "SIZE"},
        {"gpu-memory", 0, 0, G_OPTION_ARG_FILENAME, &given.gpu_memory,
         "Memory of each GPU (enough)", "SIZE"},
        {"jobs", 'j', 0, G_OPTION_ARG_FILENAME, &given.jobs,
         "Slots on each node (as in RUN, or by the node that is described)", "N"},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &given.format, "table (default) or json", "FORMAT"},
        {0},
    };
    g_auto(Options) options = {0};
    if (!options_parse(&options, command, 0, own, argv, 1, 1, error))
        return STATUS_ERROR;
    if (given.format && !g_strv_contains((const char *[]){"table", "json", NULL}, given.format)) {
        fail(error, "forecast has no format \"%s\"; it has table and json", given.format);
        return STATUS_ERROR;
    }
    g_autoptr(GArray) counts = parse_nodes(given.nodes ? given.nodes : "1,2,4,8", error);
    g_autoptr(Run) run = counts ? run_load(options.words[0], error) : NULL;
    return run && print_forecasts(run, &given, counts, error) ? STATUS_PASSED : STATUS_ERROR;
}

const Command forecast_command = {
    .name = "forecast",
    .arguments = "RUN",
    .summary = "Say how long a run's work would take on other nodes",
    .example = "testfan forecast run1 --nodes 1,4,16 --gpus-per-node 4 --cpus-per-node 64",
    .main = forecast_main,
};
