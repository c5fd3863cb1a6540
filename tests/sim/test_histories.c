/* Seeded histories, each checked by the audit, and whole runs that must go a certain way.
 *
 * SIM_HISTORIES says how many histories to run, and SIM_SEED where to start.
 */
#include "tests/sim/world.h"

enum { MS = 1000, SECOND = 1000 * MS, QUICK_HISTORIES = 300 };

static void test_histories(void)
{
    uint32_t first = sim_setting("SIM_SEED", 1);
    uint32_t count = sim_setting("SIM_HISTORIES", QUICK_HISTORIES);
    uint64_t attempts = 0;
    uint32_t sessions = 0, drains = 0, reopenings = 0, most_tasks = 0, wide_jobs = 0;
    for (uint32_t seed = first; seed < first + count; seed++) {
        if (g_test_verbose())
            g_test_message("seed %u", seed);
        g_autoptr(Scenario) scenario = scenario_random(seed);
        Summary run = world_run(scenario, seed);
        attempts += run.tally.attempts;
        sessions += run.sessions;
        drains += run.tally.drains;
        wide_jobs += run.tally.wide_jobs;
        reopenings += run.tally.reopenings;
        most_tasks = MAX(most_tasks, run.tally.most_tasks);
    }
    g_test_message(
        "%u histories: %u sessions, %" G_GUINT64_FORMAT
        " attempts, %u drains, %u reopenings, %u MPI jobs on several nodes, up to %u tasks at once",
        count, sessions, attempts, drains, reopenings, wide_jobs, most_tasks);
    g_assert_true(wide_jobs > 0 || count < QUICK_HISTORIES);
}

static SimSuite *add_even_suite(Scenario *scenario, uint32_t count, uint32_t test_us,
                                uint32_t load_us)
{
    SimSuite *suite = scenario_add_suite(scenario, count, load_us);
    for (uint32_t test = 0; test < count; test++)
        suite->duration_us[test] = test_us;
    return suite;
}

static void test_tiny_tests_never_wait(void)
{
    g_autoptr(Scenario) scenario = scenario_new();
    scenario->least_delay_us = scenario->most_delay_us = 10 * MS;
    scenario_add_ranks(scenario, 1, 1, 0);
    add_even_suite(scenario, 50000, 50, SECOND);
    g_assert_cmpuint(world_run(scenario, 1).times.starved_us, ==, 0);
}

static void test_no_load_without_gain(void)
{
    g_autoptr(Scenario) scenario = scenario_new();
    scenario_add_ranks(scenario, 4, 8, 0);
    add_even_suite(scenario, 2000, MS, 5 * SECOND)->duration_us[0] = SECOND;
    g_assert_cmpuint(world_run(scenario, 1).tally.tasks, ==, 1);
}

static void test_few_long_tests_spread(void)
{
    g_autoptr(Scenario) scenario = scenario_new();
    scenario_add_ranks(scenario, 4, 4, 0);
    add_even_suite(scenario, 16, 10 * SECOND, 100 * MS);
    Summary run = world_run(scenario, 1);
    g_assert_cmpuint(run.tally.tasks, ==, 16);
    g_assert_cmpuint(run.times.now_us, <, 12 * SECOND);
}

static void test_slow_end_of_suite_spreads(void)
{
    g_autoptr(Scenario) scenario = scenario_new();
    scenario_add_ranks(scenario, 2, 4, 0);
    SimSuite *suite = add_even_suite(scenario, 5008, 50, 500 * MS);
    for (uint32_t test = 5000; test < suite->count; test++)
        suite->duration_us[test] = 20 * SECOND;
    g_assert_cmpuint(world_run(scenario, 1).times.now_us, <, 30 * SECOND);
}

static void test_known_long_test_starts_early(void)
{
    g_autoptr(Scenario) scenario = scenario_new();
    scenario_add_ranks(scenario, 1, 4, 0);
    SimSuite *suite = add_even_suite(scenario, 901, 100 * MS, SECOND);
    suite->duration_us[900] = 30 * SECOND;
    suite->timed = true;
    g_assert_cmpfloat(world_run(scenario, 1).times.now_us, <, 1.02 * scenario_floor_us(scenario));
}

static void test_large_request_does_not_starve(void)
{
    g_autoptr(Scenario) scenario = scenario_new();
    scenario_add_ranks(scenario, 1, 4, 4);
    for (uint32_t i = 0; i < 200; i++)
        add_even_suite(scenario, 1, SECOND + i * MS, 0);
    /* It arrives when the GPUs are busy, and what follows it is the longest part of the run. */
    uint32_t first = 0, large = 200;
    SimSuite *suite = add_even_suite(scenario, 1, SECOND, 0);
    suite->needs.gpus = 4;
    g_array_append_val(suite->after, first);
    g_array_append_val(add_even_suite(scenario, 1, 100 * SECOND, 0)->after, large);
    scenario_suite(scenario, 201)->spec.size_hint = 1;
    g_assert_cmpuint(world_run(scenario, 1).times.now_us, <, 110 * SECOND);
}

static Scenario *retrying_scenario(uint32_t ranks, uint32_t gpus, Behaviour behaviour)
{
    Scenario *scenario = scenario_new();
    scenario_add_ranks(scenario, ranks, MAX(gpus, 2), gpus);
    for (uint32_t i = 0; i < 100; i++) {
        SimSuite *suite = add_even_suite(scenario, 40, 100 * MS, 300 * MS);
        suite->spec.retries = 1;
        for (uint32_t test = 0; test < suite->count; test++)
            suite->behaviour[test] = behaviour;
    }
    return scenario;
}

static void check_drained_without_blame(Scenario *scenario)
{
    for (Badness badness = BAD_FAILS; badness <= BAD_CANNOT_LOAD; badness++) {
        scenario->badness = badness;
        Summary run = world_run(scenario, 1);
        g_assert_cmpuint(run.tally.drains, ==, 1);
        g_assert_cmpuint(run.failed + run.abandoned, ==, 0);
        g_assert_cmpuint(run.tally.attempts, >=, 4000);
        g_assert_cmpuint(run.tally.attempts, <, 4400);
    }
}

static void test_bad_node_is_drained(void)
{
    g_autoptr(Scenario) scenario = retrying_scenario(3, 0, DOES_PASS);
    scenario->bad_node = 1;
    check_drained_without_blame(scenario);
}

static void test_bad_gpu_is_drained(void)
{
    g_autoptr(Scenario) scenario = retrying_scenario(1, 4, DOES_PASS);
    scenario->bad_gpu_rank = 0;
    check_drained_without_blame(scenario);
}

static void test_retries_keep_off_a_second_bad_place(void)
{
    g_autoptr(Scenario) scenario = retrying_scenario(3, 2, DOES_PASS);
    scenario->bad_node = 1;
    scenario->bad_gpu_rank = 2;
    Summary run = world_run(scenario, 1);
    g_assert_cmpuint(run.tally.drains, ==, 4); /* Three GPUs, and the node of two of them. */
    g_assert_cmpuint(run.failed + run.abandoned, ==, 0);
}

static void test_flaky_tests_drain_nothing(void)
{
    g_autoptr(Scenario) scenario = retrying_scenario(3, 0, DOES_FAIL_FIRST);
    Summary run = world_run(scenario, 1);
    g_assert_cmpuint(run.tally.drains + run.failed, ==, 0);
    g_assert_cmpfloat(run.times.now_us, <, 2.3 * scenario_floor_us(scenario));
}

static void test_broken_build_drains_nothing(void)
{
    g_autoptr(Scenario) scenario = retrying_scenario(3, 2, DOES_FAIL);
    Summary run = world_run(scenario, 1);
    g_assert_cmpuint(run.tally.drains, ==, 0);
    g_assert_cmpuint(run.tally.attempts, ==, 8000);
    g_assert_cmpfloat(run.times.now_us, <, 2.3 * scenario_floor_us(scenario));
}

static void test_many_retries_use_the_whole_cluster(void)
{
    g_autoptr(Scenario) scenario = scenario_new();
    scenario_add_ranks(scenario, 16, 2, 0);
    SimSuite *suite = add_even_suite(scenario, 4000, SECOND, SECOND);
    suite->spec.retries = 1;
    for (uint32_t test = 0; test < suite->count; test += 2)
        suite->behaviour[test] = DOES_FAIL;
    g_assert_cmpfloat(world_run(scenario, 1).times.now_us, <, 1.8 * scenario_floor_us(scenario));
}

enum { SUITE_KINDS = 5 };

/* One suite with a retry, in which the tests of `crashing` crash. */
static Scenario *crashing_scenario(uint32_t kind, uint32_t ranks, uint32_t count, Range crashing)
{
    Scenario *scenario = scenario_new();
    scenario_add_ranks(scenario, ranks, ranks, 0);
    SimSuite *suite = add_even_suite(scenario, count, 100 * MS, 300 * MS);
    suite->spec.retries = 1;
    suite->spec.no_split = kind == 1;
    suite->spec.process_per_test = kind == 2;
    suite->spec.process_per_range = kind == 3;
    suite->timed = kind == 4;
    for (uint32_t i = 0; i < crashing.count; i++)
        suite->behaviour[crashing.first + i] = DOES_CRASH;
    return scenario;
}

static void check_other_tests_pass(Range crashing, uint32_t others, bool all_run)
{
    for (uint32_t kind = 0; kind < SUITE_KINDS; kind++) {
        for (uint32_t ranks = 1; ranks <= 4; ranks *= 4) {
            g_autoptr(Scenario) scenario =
                crashing_scenario(kind, ranks, crashing.count + others, crashing);
            /* This one passes only if it gets its retry. */
            scenario_suite(scenario, 0)->behaviour[crashing.first ? 0 : crashing.count] =
                DOES_FAIL_FIRST;
            Summary run = world_run(scenario, 1);
            g_assert_cmpuint(run.failed + run.abandoned, ==, crashing.count);
            g_assert_true(!all_run || !run.abandoned);
        }
    }
}

static void test_neighbours_that_crash_cost_others_nothing(void)
{
    const uint32_t sizes[] = {12, 50, 200, 500};
    for (const uint32_t *size = sizes; size < sizes + G_N_ELEMENTS(sizes); size++) {
        for (uint32_t first = 0; first <= 2; first++) {
            check_other_tests_pass((Range){first * 125, *size}, 250, *size <= 200);
            check_other_tests_pass((Range){first, *size}, 2, *size <= 12);
        }
    }
}

static void test_suite_that_always_crashes_is_given_up(void)
{
    for (uint32_t kind = 0; kind < SUITE_KINDS; kind++) {
        for (uint32_t ranks = 1; ranks <= 4; ranks *= 4) {
            g_autoptr(Scenario) scenario = crashing_scenario(kind, ranks, 50000, (Range){0, 50000});
            Summary run = world_run(scenario, 1);
            g_test_message("kind %u, %u slots: %u tasks", kind, ranks * ranks, run.tally.tasks);
            g_assert_cmpuint(run.failed + run.abandoned, ==, 50000);
            g_assert_cmpuint(run.tally.tasks, <=, 50 + 4 * ranks * ranks);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sim/histories", test_histories);
    g_test_add_func("/sim/tiny-tests-never-wait", test_tiny_tests_never_wait);
    g_test_add_func("/sim/no-load-without-gain", test_no_load_without_gain);
    g_test_add_func("/sim/few-long-tests-spread", test_few_long_tests_spread);
    g_test_add_func("/sim/slow-end-of-suite-spreads", test_slow_end_of_suite_spreads);
    g_test_add_func("/sim/known-long-test-starts-early", test_known_long_test_starts_early);
    g_test_add_func("/sim/large-request-does-not-starve", test_large_request_does_not_starve);
    g_test_add_func("/sim/bad-node-is-drained", test_bad_node_is_drained);
    g_test_add_func("/sim/bad-gpu-is-drained", test_bad_gpu_is_drained);
    g_test_add_func("/sim/retries-keep-off-a-second-bad-place",
                    test_retries_keep_off_a_second_bad_place);
    g_test_add_func("/sim/flaky-tests-drain-nothing", test_flaky_tests_drain_nothing);
    g_test_add_func("/sim/broken-build-drains-nothing", test_broken_build_drains_nothing);
    g_test_add_func("/sim/many-retries-use-the-whole-cluster",
                    test_many_retries_use_the_whole_cluster);
    g_test_add_func("/sim/neighbours-that-crash-cost-others-nothing",
                    test_neighbours_that_crash_cost_others_nothing);
    g_test_add_func("/sim/suite-that-always-crashes-is-given-up",
                    test_suite_that_always_crashes_is_given_up);
    return g_test_run();
}
