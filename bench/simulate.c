/* simulate.c - the forecast for a test tree whose durations come from a file.
 *
 * The plan is the one that testfan makes of the tree, and the rest is runner/forecast.
 * bench/simulate-pytorch writes the file, and reads the line of JSON that each allocation gets.
 */
#include "proto/util/error.h"
#include "runner/cli/settings.h"
#include "runner/forecast/forecast.h"
#include "runner/forecast/simulation.h"
#include "runner/plan/plan.h"
#include "worker/process/keeper.h"

#include <stdio.h>

typedef struct {
    Run *run;
    GError *error;
} Recording;

static void record(Recording *recording, const Tf__Record *record)
{
    if (!recording->error)
        run_apply(recording->run, record, (JournalPlace){0}, &recording->error);
}

static uint64_t microseconds(const json_t *object, const char *key)
{
    return (uint64_t)(1e6 * json_number_value(json_object_get(object, key)));
}

static void record_list(Recording *recording, uint32_t suite, const json_t *tests)
{
    Tf__TestList *list = message_new(&tf__test_list__descriptor);
    list->suite = suite;
    for (uint32_t i = 0; i < json_array_size(tests); i++) {
        const json_t *test = json_array_get(tests, i);
        MESSAGE_APPEND(list, names, g_strdup(json_string_value(json_object_get(test, "name"))));
        MESSAGE_APPEND(list, gpus_up_to,
                       (uint32_t)json_integer_value(json_object_get(test, "gpus")));
        if (json_is_true(json_object_get(test, "alone")))
            MESSAGE_APPEND(list, alone, i);
    }
    record(recording, RECORD(TEST_LIST, test_list, list));
    message_free(list);
}

/* Records one task that loads the suite and passes its tests. */
static void record_suite(Recording *recording, uint32_t index, const json_t *work, int64_t start_ms)
{
    const Tf__Suite *spec = recording->run->suites[index].spec;
    bool forks = g_strcmp0(fact_find(spec->properties, spec->n_properties, "preload"), "no") != 0;
    Tf__Task task = TF__TASK__INIT;
    Tf__TaskLoaded loaded = TF__TASK_LOADED__INIT;
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    task.id = loaded.task = attempt.task = index + 1;
    task.suite = attempt.suite = index;
    task.started_at_ms = start_ms;
    attempt.offset_us = loaded.load_us = microseconds(work, forks ? "forked_load" : "fresh_load");
    record(recording, RECORD(TASK, task, &task));
    record(recording, RECORD(TASK_LOADED, task_loaded, &loaded));

    /* PyTorch's distributed suites define no tests for its backend "test". */
    const json_t *tests =
        g_str_has_prefix(spec->variant, "dist-test-") ? NULL : json_object_get(work, "tests");
    record_list(recording, index, tests);
    attempt.outcome = TF__OUTCOME__PASSED;
    attempt.final = true;
    for (; attempt.test < json_array_size(tests); attempt.test++) {
        attempt.duration_us = microseconds(json_array_get(tests, attempt.test), "seconds");
        record(recording, RECORD(ATTEMPT, attempt, &attempt));
        attempt.offset_us += attempt.duration_us;
    }
}

/* Returns a run in which each suite of the plan did what the file says. */
static Run *make_run(const Tf__Plan *plan, const json_t *work, GError **error)
{
    g_autoptr(Run) run = run_new("the work");
    Recording recording = {.run = run};
    Tf__Session session = TF__SESSION__INIT;
    record(&recording, RECORD(PLAN, plan, (Tf__Plan *)plan));
    record(&recording, RECORD(SESSION, session, &session));
    for (uint32_t i = 0; i < run->n_suites && !recording.error; i++) {
        const char *name = suite_own_name(run->suites[i].spec);
        const json_t *suite = json_object_get(json_object_get(work, "suites"), name);
        if (suite)
            record_suite(&recording, i, suite, (int64_t)microseconds(work, "start") / 1000);
        else
            fail(&recording.error, "the file lacks the suite %s", name);
    }
    if (recording.error) {
        g_propagate_error(error, recording.error);
        return NULL;
    }
    run_settle(run);
    return g_steal_pointer(&run);
}

static bool keep_run(const Workload *workload, const Allocation *allocation, const char *folder,
                     bool timed, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%u-nodes-%.0f-busy-%s", folder, allocation->nodes,
                                            100 * allocation->gpu_busy, timed ? "timed" : "cold");
    g_autoptr(JournalWriter) journal = journal_writer_open(path, JOURNAL_NEW, error);
    g_autoptr(Run) run =
        journal ? simulation_run(workload, allocation, timed, journal, error) : NULL;
    return run && journal_writer_flush(journal, error);
}

static bool simulate(const Workload *workload, const json_t *shape, const char *keep,
                     GError **error)
{
    Allocation allocation = {
        .nodes = (uint32_t)json_integer_value(json_object_get(shape, "nodes")),
        .gpus = (uint32_t)json_integer_value(json_object_get(shape, "gpus")),
        .cpus = (uint32_t)json_integer_value(json_object_get(shape, "cpus")),
        .memory_mb = (uint64_t)json_integer_value(json_object_get(shape, "memory_mb")),
        .gpu_memory_mb = (uint64_t)json_integer_value(json_object_get(shape, "gpu_memory_mb")),
        .jobs = (uint32_t)json_integer_value(json_object_get(shape, "jobs")),
        .gpu_busy = json_number_value(json_object_get(shape, "gpu_busy")),
    };
    g_autoptr(Forecast) forecast = forecast_new(workload, &allocation, error);
    if (!forecast)
        return false;
    if (forecast->left_out->len)
        return fail(error, "a suite did not run: %s", (const char *)forecast->left_out->pdata[0]);
    g_autoptr(json_t) row = json_pack(
        "{sI sf sf sf si si ss sf}", "slots", (json_int_t)forecast->slots, "floor",
        (double)forecast->floor_us / 1e6, "cold", (double)forecast->us / 1e6, "timed",
        (double)forecast->timed_us / 1e6, "loads", forecast->loads, "timed_loads",
        forecast->timed_loads, "reason", forecast->reason, "work", workload->measured_us / 1e6);
    json_dumpf(row, stdout, 0);
    putchar('\n');
    fflush(stdout);
    return !keep || (keep_run(workload, &allocation, keep, false, error) &&
                     keep_run(workload, &allocation, keep, true, error));
}

static bool simulate_all(char **argv, GError **error)
{
    static const Command command = {
        .name = "simulate",
        .arguments = "WORK.json TREE",
        .summary = "Simulate the tests of TREE, with the durations and allocations of WORK.json",
        .example = "bench/simulate-pytorch --help",
    };
    g_autofree char *keep = NULL;
    const GOptionEntry own[] = {
        {"keep", 0, 0, G_OPTION_ARG_FILENAME, &keep, "Leave the runs below this folder", "DIR"},
        {0},
    };
    g_auto(Options) options = {0};
    if (!options_parse(&options, &command, OPTIONS_SELECTION | OPTIONS_MACHINE, own, argv, 2, 2,
                       error))
        return false;
    json_error_t problem;
    g_autoptr(json_t) work = json_load_file(options.words[0], 0, &problem);
    if (!work)
        return fail(error, "%s: %s", options.words[0], problem.text);
    g_autoptr(Tf__Settings) settings = settings_make(NULL, &options, options.words + 1, error);
    g_autoptr(Tf__Plan) plan = settings ? plan_make(settings, NULL, error) : NULL;
    g_autoptr(Run) run = plan ? make_run(plan, work, error) : NULL;
    g_autoptr(Workload) workload = run ? workload_new(run, error) : NULL;
    const json_t *allocations = json_object_get(work, "allocations");
    for (size_t i = 0; workload && i < json_array_size(allocations); i++)
        if (!simulate(workload, json_array_get(allocations, i), keep, error))
            return false;
    return workload != NULL;
}

int main(int argc, char **argv)
{
    if (argc > 0 && g_str_equal(argv[0], KEEPER_NAME)) /* The planner runs below a keeper. */
        return keeper_main(argc, argv);
    g_autoptr(GError) error = NULL;
    if (simulate_all(argv, &error))
        return 0;
    fprintf(stderr, "simulate: %s\n", error->message);
    return 2;
}
