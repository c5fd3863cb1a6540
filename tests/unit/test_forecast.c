/* Forecasts of made-up runs, whose right times can be worked out by hand. */
#include "runner/forecast/forecast.h"

#include <string.h>

#define assert_near(us, seconds) g_assert_cmpfloat(ABS((double)(us) / 1e6 - (seconds)), <, 0.02)

/* A run whose tasks follow each other on one slot. */
typedef struct {
    Tf__Plan *plan;
    Run *run;
    uint32_t task, suite;
    double now, task_began; /* In seconds. */
} Script;

static void script_clear(Script *script)
{
    message_free(script->plan);
    run_free(script->run);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Script, script_clear)

static Script script_of(uint32_t n_suites)
{
    Script script = {.plan = message_new(&tf__plan__descriptor), .run = run_new("old")};
    script.plan->settings = message_new(&tf__settings__descriptor);
    for (uint32_t i = 0; i < n_suites; i++) {
        g_autofree char *name = g_strdup_printf("s%u", i);
        MESSAGE_APPEND(script.plan, suites, suite_new(name, "python"));
    }
    return script;
}

static void apply(Script *script, const Tf__Record *record)
{
    g_autoptr(GError) error = NULL;
    Tf__Session session = TF__SESSION__INIT;
    if (!script->run->plan) {
        run_apply(script->run, RECORD(PLAN, plan, script->plan), (JournalPlace){0}, NULL);
        run_apply(script->run, RECORD(SESSION, session, &session), (JournalPlace){0}, NULL);
    }
    run_apply(script->run, record, (JournalPlace){0}, &error);
    g_assert_no_error(error);
}

static void load(Script *script, uint32_t suite, uint32_t n_tests, double seconds)
{
    Tf__Task task = TF__TASK__INIT;
    Tf__TaskLoaded loaded = TF__TASK_LOADED__INIT;
    task.id = loaded.task = ++script->task;
    task.suite = script->suite = suite;
    task.started_at_ms = (int64_t)(1e3 * script->now);
    loaded.load_us = (uint64_t)(1e6 * seconds);
    script->task_began = script->now;
    script->now += seconds;
    apply(script, RECORD(TASK, task, &task));
    apply(script, RECORD(TASK_LOADED, task_loaded, &loaded));

    Tf__TestList *list = message_new(&tf__test_list__descriptor);
    list->suite = suite;
    for (uint32_t i = 0; i < n_tests; i++)
        MESSAGE_APPEND(list, names, g_strdup_printf("t%u", i));
    if (!script->run->suites[suite].hash)
        apply(script, RECORD(TEST_LIST, test_list, list));
    message_free(list);
}

static void attempt(Script *script, uint32_t test, double seconds, Tf__Attempt record)
{
    record.task = script->task;
    record.suite = script->suite;
    record.test = test;
    record.offset_us = (uint64_t)(1e6 * (script->now - script->task_began));
    record.duration_us = (uint64_t)(1e6 * seconds);
    script->now += seconds;
    apply(script, RECORD(ATTEMPT, attempt, &record));
}

static Tf__Attempt ending(Tf__Outcome outcome, bool final)
{
    Tf__Attempt record = TF__ATTEMPT__INIT;
    record.outcome = outcome;
    record.final = final;
    record.message = "ValueError: no";
    return record;
}

static void pass(Script *script, uint32_t n_tests, double seconds)
{
    for (uint32_t test = 0; test < n_tests; test++)
        attempt(script, test, seconds, ending(TF__OUTCOME__PASSED, true));
}

/* Gives each suite so many passing tests, after a load of a second. */
static void pass_all(Script *script, uint32_t n_tests, double seconds)
{
    for (uint32_t suite = 0; suite < script->plan->n_suites; suite++) {
        load(script, suite, n_tests, 1);
        pass(script, n_tests, seconds);
    }
}

static Forecast *try_forecast(const Script *script, Allocation allocation, GError **error)
{
    run_settle(script->run);
    allocation.nodes = MAX(allocation.nodes, 1);
    allocation.cpus = allocation.cpus ? allocation.cpus : 8;
    g_autoptr(Workload) workload = workload_new(script->run, error);
    return workload ? forecast_new(workload, &allocation, error) : NULL;
}

static Forecast *forecast(const Script *script, Allocation allocation)
{
    g_autoptr(GError) error = NULL;
    Forecast *result = try_forecast(script, allocation, &error);
    g_assert_no_error(error);
    g_assert_cmpint(result->floor_us, <=, result->us);
    return result;
}

static void check(const Script *script, Allocation allocation, double seconds, double floor,
                  const char *bound)
{
    g_autoptr(Forecast) result = forecast(script, allocation);
    assert_near(result->us, seconds);
    assert_near(result->floor_us, floor);
    g_assert_cmpstr(result->bound, ==, bound);
}

static void test_slots_and_start(void)
{
    g_auto(Script) script = script_of(8);
    script.now = 30;
    pass_all(&script, 1, 19);
    check(&script, (Allocation){.jobs = 1}, 190, 190, "tests");
    check(&script, (Allocation){.nodes = 2, .jobs = 2}, 70, 70, "tests");
    check(&script, (Allocation){.nodes = 64}, 50, 50, "start");
}

static void test_time_around_tests(void)
{
    g_auto(Script) script = script_of(1);
    load(&script, 0, 10, 1);
    for (uint32_t test = 0; test < 10; test++) {
        script.now += 0.5;
        attempt(&script, test, 1, ending(TF__OUTCOME__PASSED, true));
    }
    Tf__TaskEnded ended = TF__TASK_ENDED__INIT;
    ended.task = script.task;
    ended.ended_at_ms = 19000;
    apply(&script, RECORD(TASK_ENDED, task_ended, &ended));
    check(&script, (Allocation){.jobs = 1}, 19, 19, "tests");
}

static void test_splitting(void)
{
    g_auto(Script) script = script_of(1);
    pass_all(&script, 400, 1);
    g_autoptr(Forecast) split = forecast(&script, (Allocation){.jobs = 4});
    assert_near(split->floor_us, 401.0 / 4);
    g_assert_cmpint(split->us, <, 105e6);
    assert_near(split->timed_us, 101);
    script.run->plan->suites[0]->no_split = true;
    check(&script, (Allocation){.jobs = 4}, 401, 401, "serial_suite");
}

static void test_long_test_and_loading(void)
{
    g_auto(Script) script = script_of(4);
    pass_all(&script, 1, 0.25);
    check(&script, (Allocation){.jobs = 2}, 2.5, 2.5, "loading");
    check(&script, (Allocation){.jobs = 8}, 1.25, 1.25, "long_test");
}

static void test_locks_and_order(void)
{
    g_auto(Script) locked = script_of(4);
    g_auto(Script) ordered = script_of(4);
    for (uint32_t i = 0; i < 4; i++)
        MESSAGE_APPEND(locked.plan->suites[i]->needs, node_locks, g_strdup("port"));
    MESSAGE_APPEND(ordered.plan->suites[0], after, g_strdup("s1"));
    MESSAGE_APPEND(ordered.plan->suites[1], prerequisites, g_strdup("s2"));
    pass_all(&locked, 1, 9);
    pass_all(&ordered, 1, 9);
    check(&locked, (Allocation){.nodes = 2}, 20, 20, "serial_suite");
    check(&ordered, (Allocation){.nodes = 2}, 30, 30, "serial_suite");
}

static void test_gpus(void)
{
    g_auto(Script) script = script_of(8);
    pass_all(&script, 1, 99);
    check(&script, (Allocation){.gpus = 1}, 100, 100, "long_test");
    check(&script, (Allocation){.gpus = 2, .gpu_memory_mb = 4096}, 200, 200, "tests");
    /* Eight tests ask for twice what the GPU has. */
    check(&script, (Allocation){.gpus = 1, .gpu_busy = 0.25}, 199, 198, "gpus");
    /* Likewise with the CPUs, which the floor does not count. */
    check(&script, (Allocation){.gpus = 1, .cpus = 4, .jobs = 8, .gpu_busy = 0.1}, 200, 100,
          "tail");
    for (uint32_t i = 0; i < 8; i++)
        script.run->plan->suites[i]->needs->alone_on_gpus = true;
    check(&script, (Allocation){.gpus = 2}, 400, 400, "gpus");
}

static void test_retries(void)
{
    g_auto(Script) script = script_of(1);
    script.plan->suites[0]->default_retries = 2;
    load(&script, 0, 2, 1);
    attempt(&script, 0, 100, ending(TF__OUTCOME__TIMED_OUT, false));
    load(&script, 0, 2, 1);
    attempt(&script, 1, 10, ending(TF__OUTCOME__PASSED, true));
    load(&script, 0, 2, 1);
    attempt(&script, 0, 5, ending(TF__OUTCOME__PASSED, true));
    check(&script, (Allocation){.jobs = 1}, 118, 116, "tests");
}

static void test_trials(void)
{
    g_auto(Script) script = script_of(1);
    Tf__Attempt forked = ending(TF__OUTCOME__FAILED, true);
    forked.shortcuts = TF__SHORTCUT__TEMPLATE;
    load(&script, 0, 1, 1);
    attempt(&script, 0, 9, forked);
    check(&script, (Allocation){.jobs = 1}, 20, 10, "tail");
    script.run->plan->settings->no_trials = true;
    check(&script, (Allocation){.jobs = 1}, 10, 10, "long_test");
}

static void test_lacking_means(void)
{
    g_auto(Script) script = script_of(1);
    Tf__Attempt no_memory = ending(TF__OUTCOME__FAILED, false);
    Tf__Attempt no_gpus = ending(TF__OUTCOME__SKIPPED, false);
    no_memory.lacked_memory = true;
    no_gpus.gpus_wanted = 2;
    load(&script, 0, 2, 0);
    attempt(&script, 0, 1, no_memory);
    attempt(&script, 1, 0, no_gpus);
    attempt(&script, 0, 10, ending(TF__OUTCOME__PASSED, true));
    attempt(&script, 1, 100, ending(TF__OUTCOME__PASSED, true));
    check(&script, (Allocation){.gpus = 1, .jobs = 1}, 10, 10, "long_test");
    check(&script, (Allocation){.gpus = 2, .jobs = 1}, 110, 110, "tests");
    g_autoptr(Forecast) shared = forecast(&script, (Allocation){.gpus = 1, .jobs = 2});
    assert_near(shared->us, 11);
    assert_near(shared->timed_us, 10);
}

static void test_needs_beyond_the_node(void)
{
    g_auto(Script) script = script_of(2);
    script.plan->suites[0]->needs->gpus = 4;
    script.plan->suites[1]->needs->gpus = 2;
    pass_all(&script, 1, 9);
    g_autoptr(Forecast) some = forecast(&script, (Allocation){.gpus = 2});
    assert_near(some->us, 10);
    g_assert_cmpuint(some->left_out->len, ==, 1);
    g_assert_true(g_str_has_prefix(some->left_out->pdata[0], "s0: "));

    g_autoptr(GError) error = NULL;
    g_assert_null(try_forecast(&script, (Allocation){.gpus = 1}, &error));
    g_assert_nonnull(strstr(error->message, "no suite could run on such nodes; s0: "));
}

static void test_incomplete(void)
{
    g_auto(Script) script = script_of(3);
    g_autoptr(GError) none = NULL;
    g_autoptr(GError) few = NULL;
    load(&script, 0, 10, 1);
    g_assert_null(try_forecast(&script, (Allocation){.jobs = 1}, &none));
    g_assert_cmpstr(none->message, ==,
                    "old has no durations of tests to forecast from; resume it first");
    pass(&script, 10, 2);
    g_assert_null(try_forecast(&script, (Allocation){.jobs = 1}, &few));
    g_assert_nonnull(strstr(few->message, "for only 10 of about 30 tests"));

    /* The second suite's rest takes 4 s a test, and the third gets ten tests of the mean. */
    load(&script, 1, 10, 1);
    pass(&script, 6, 4);
    double seconds = 3 + 20 + 40 + 10 * 44.0 / 16;
    check(&script, (Allocation){.jobs = 1}, seconds, seconds, "tests");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/forecast/slots-and-start", test_slots_and_start);
    g_test_add_func("/forecast/time-around-tests", test_time_around_tests);
    g_test_add_func("/forecast/splitting", test_splitting);
    g_test_add_func("/forecast/long-test-and-loading", test_long_test_and_loading);
    g_test_add_func("/forecast/locks-and-order", test_locks_and_order);
    g_test_add_func("/forecast/gpus", test_gpus);
    g_test_add_func("/forecast/retries", test_retries);
    g_test_add_func("/forecast/trials", test_trials);
    g_test_add_func("/forecast/lacking-means", test_lacking_means);
    g_test_add_func("/forecast/needs-beyond-the-node", test_needs_beyond_the_node);
    g_test_add_func("/forecast/incomplete", test_incomplete);
    return g_test_run();
}
