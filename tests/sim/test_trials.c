/* Shortcuts may cost time, never an outcome: virtual tests that depend on one must end as they
 * would under their own runner, at a bounded cost.
 *
 * SIM_HISTORIES says how many histories to run, and SIM_SEED where to start.
 */
#include "reports/shortcuts/shortcuts.h"
#include "tests/sim/world.h"

#include <string.h>

enum { MS = 1000, SECOND = 1000 * MS, QUICK_HISTORIES = 400 };

static const struct {
    Behaviour behaviour;
    Tf__Outcome outcome; /* Under the project's own runner, with a new process after a failure. */
    uint32_t blames;     /* The shortcuts that may be blamed for another outcome. */
} kinds[] = {
    {DOES_PASS, TF__OUTCOME__PASSED, TF__SHORTCUT__CASCADE},
    {DOES_FAIL, TF__OUTCOME__FAILED, 0},
    {DOES_SKIP, TF__OUTCOME__SKIPPED, 0},
    {DOES_POISON, TF__OUTCOME__FAILED, 0},
    {DOES_SPOIL, TF__OUTCOME__FAILED, 0},
    {DOES_FAIL_FORKED, TF__OUTCOME__PASSED, TF__SHORTCUT__TEMPLATE},
    {DOES_CRASH_FORKED, TF__OUTCOME__PASSED, TF__SHORTCUT__TEMPLATE},
    {DOES_FAIL_UNDER_UNITTEST, TF__OUTCOME__PASSED, TF__SHORTCUT__FRAMEWORK},
    {DOES_FAIL_WITH_HIDDEN_GPUS, TF__OUTCOME__PASSED, TF__SHORTCUT__FEWER_GPUS},
    {DOES_FAIL_SHARING, TF__OUTCOME__PASSED, TF__SHORTCUT__SHARED_GPU},
    {DOES_LACK_MEMORY, TF__OUTCOME__PASSED, TF__SHORTCUT__SHARED_GPU},
    {DOES_SKIP_FOR_MEMORY, TF__OUTCOME__PASSED, TF__SHORTCUT__SHARED_GPU},
    {DOES_NEED_FIRST, TF__OUTCOME__PASSED, TF__SHORTCUT__SPLIT},
    {DOES_SKIP_WITHOUT_FIRST, TF__OUTCOME__FAILED, TF__SHORTCUT__SPLIT},
};

static Scenario *new_scenario(uint32_t ranks, uint32_t slots, uint32_t gpus)
{
    Scenario *scenario = scenario_new();
    scenario->trials = true;
    scenario_add_ranks(scenario, ranks, slots, gpus);
    return scenario;
}

static SimSuite *add_suite(Scenario *scenario, uint32_t count, uint32_t test_us)
{
    SimSuite *suite = scenario_add_suite(scenario, count, 300 * MS);
    for (uint32_t test = 0; test < count; test++)
        suite->duration_us[test] = test_us;
    return suite;
}

/* Each suite has one kind of odd test, among some that fail or skip in any case. */
static Scenario *random_scenario(uint32_t seed)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    Scenario *scenario =
        new_scenario(sim_from_to(rand, 1, 3), sim_from_to(rand, 1, 4), sim_from_to(rand, 0, 2));
    for (uint32_t n = sim_from_to(rand, 1, 3); n > 0; n--) {
        SimSuite *suite =
            add_suite(scenario, sim_from_to(rand, 2, 40), sim_from_to(rand, 1, 300) * MS);
        suite->spec.retries = sim_from_to(rand, 0, 2);
        suite->timed = sim_chance(rand, 0.3);
        Behaviour odd = kinds[sim_from_to(rand, 1, G_N_ELEMENTS(kinds) - 1)].behaviour;
        for (uint32_t i = sim_from_to(rand, 0, 3); i > 0; i--)
            suite->behaviour[sim_from_to(rand, 1, suite->count - 1)] =
                kinds[sim_from_to(rand, 1, 3)].behaviour;
        for (uint32_t i = odd == DOES_SPOIL ? 1 : sim_from_to(rand, 1, 20); i > 0; i--)
            suite->behaviour[sim_from_to(rand, 1, suite->count - 1)] = odd;
    }
    scenario->losses = sim_chance(rand, 0.2);
    scenario->restarts = sim_chance(rand, 0.3) ? sim_from_to(rand, 1, 3) : 0;
    scenario->span_us = (uint64_t)(4 * scenario_floor_us(scenario));
    scenario->jumbled = sim_chance(rand, 0.3);
    return scenario;
}

/* Returns the shortcuts that were blamed. */
static uint32_t check_outcomes(const Scenario *scenario, uint32_t seed)
{
    g_autoptr(Run) run = NULL;
    world_run_keeping(scenario, seed, &run);
    uint32_t blamed = 0;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        for (uint32_t j = 0; j < run->suites[i].n_listed; j++) {
            const RunTest *test = &run->suites[i].tests[j];
            size_t kind = 0;
            while (kinds[kind].behaviour != scenario_suite(scenario, i)->behaviour[j])
                kind++;
            if (test->outcome != kinds[kind].outcome ||
                run_test_blames(test) & ~kinds[kind].blames ||
                (test->flaky && kinds[kind].behaviour != DOES_PASS))
                g_error("seed %u: s%u::t%u of behaviour %d is %s, and blames %d", seed, i, j,
                        kinds[kind].behaviour, outcome_name(test->outcome), run_test_blames(test));
            blamed |= run_test_blames(test);
        }
    }
    return blamed;
}

static void test_histories(void)
{
    uint32_t first = sim_setting("SIM_SEED", 1), blamed = 0;
    uint32_t count = sim_setting("SIM_HISTORIES", QUICK_HISTORIES);
    for (uint32_t seed = first; seed < first + count; seed++) {
        g_autoptr(Scenario) scenario = random_scenario(seed);
        blamed |= check_outcomes(scenario, seed);
    }
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds) && count >= QUICK_HISTORIES; kind++)
        g_assert_cmpuint(kinds[kind].blames & ~blamed, ==, 0);
}

static void test_flaky_test_blames_nothing(void)
{
    for (uint32_t retries = 0; retries <= 1; retries++) {
        g_autoptr(Scenario) scenario = new_scenario(1, 1, 2);
        SimSuite *suite = add_suite(scenario, 10, MS);
        suite->behaviour[2] = DOES_FAIL;
        suite->behaviour[5] = DOES_FAIL_FIRST;
        suite->spec.retries = retries;
        g_autoptr(Run) run = NULL;
        world_run_keeping(scenario, 1, &run);
        const RunTest *test = &run->suites[0].tests[5];
        g_assert_cmpint(run_test_blames(test), ==, TF__SHORTCUT__NO_SHORTCUT);
        g_assert_cmpint(test->fails, ==, retries == 0);
        g_assert_cmpint(test->flaky, ==, retries == 1);
    }
}

static void test_failure_among_neighbours_blames_sharing(void)
{
    for (uint32_t suites = 1; suites <= 2; suites++) {
        g_autoptr(Scenario) scenario = new_scenario(1, 2, 1);
        for (uint32_t i = 0; i < suites; i++)
            add_suite(scenario, 1, MS)->behaviour[0] = i ? DOES_PASS : DOES_FAIL_FIRST;
        g_autoptr(Run) run = NULL;
        world_run_keeping(scenario, 1, &run);
        const RunTest *test = &run->suites[0].tests[0];
        g_assert_cmpint(run_test_blames(test), ==, suites == 2 ? TF__SHORTCUT__SHARED_GPU : 0);
        g_assert_cmpint(test->fails, ==, suites == 1);
    }
}

static void test_shortcut_that_fails_every_test(void)
{
    const Behaviour behaviours[] = {DOES_FAIL_FORKED, DOES_CRASH_FORKED};
    for (size_t i = 0; i < G_N_ELEMENTS(behaviours); i++) {
        g_autoptr(Scenario) scenario = new_scenario(2, 4, 0);
        for (int n = 0; n < 8; n++)
            memset(add_suite(scenario, 1000, 200 * MS)->behaviour, behaviours[i], 1000);
        g_assert_cmpuint(check_outcomes(scenario, 1), ==, TF__SHORTCUT__TEMPLATE);
    }
}

static void test_suites_that_always_lack_memory(void)
{
    g_autoptr(Scenario) scenario = new_scenario(2, 8, 2);
    for (int i = 0; i < 8; i++) {
        SimSuite *suite = add_suite(scenario, 200, 100 * MS);
        memset(suite->behaviour, i < 4 ? DOES_LACK_MEMORY : DOES_SKIP_FOR_MEMORY, suite->count);
        suite->spec.no_split = i % 4 == 1;
        suite->spec.process_per_test = i % 4 == 2;
        suite->spec.process_per_range = i % 4 == 3;
    }
    g_assert_cmpuint(check_outcomes(scenario, 1), ==, TF__SHORTCUT__SHARED_GPU);
    /* Each stops sharing early, so most tests run only once. */
    g_assert_cmpuint(world_run(scenario, 1).tally.attempts, <, 8 * 200 * 5 / 4);
}

static void test_two_culprits(void)
{
    g_autoptr(Scenario) scenario = new_scenario(1, 1, 0);
    SimSuite *suite = add_suite(scenario, 60, MS);
    suite->behaviour[3] = suite->behaviour[30] = suite->behaviour[59] = DOES_SPOIL;
    g_assert_cmpuint(check_outcomes(scenario, 1), ==, TF__SHORTCUT__CASCADE);
}

/* 125,000 tests, of which 50,000 fail for two causes. */
static Scenario *broken_build(uint32_t ranks, uint32_t slots, uint32_t n_suites)
{
    Scenario *scenario = new_scenario(ranks, slots, 4);
    for (uint32_t i = 0; i < n_suites; i++) {
        SimSuite *suite = add_suite(scenario, 125000 / n_suites, 100 * MS);
        suite->load_us = 4 * SECOND;
        for (uint32_t test = 0; test < suite->count; test++)
            suite->behaviour[test] = test % 5 == 1   ? DOES_FAIL
                                     : test % 5 == 3 ? DOES_FAIL_THEN_SKIP
                                                     : DOES_PASS;
    }
    return scenario;
}

static void test_broken_build_costs_little(void)
{
    const uint32_t shapes[][3] = {{1, 4, 500}, {16, 4, 25}, {1, 16, 100}};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        g_autoptr(Scenario) scenario = broken_build(shapes[i][0], shapes[i][1], shapes[i][2]);
        g_autoptr(Run) run = NULL;
        Summary with = world_run_keeping(scenario, 1, &run);
        scenario->trials = false;
        double ratio = (double)with.times.now_us / (double)world_run(scenario, 1).times.now_us;
        g_test_message("%u ranks: %u trials, %.3f times as long", shapes[i][0], with.tally.trials,
                       ratio);
        g_assert_cmpuint(with.tally.trials, >, 0);
        g_assert_cmpuint(with.failed, ==, 50000);
        g_assert_cmpfloat(ratio, <=, 1.3);
        g_assert_true(shortcuts_unconfirmed(&run->suites[0].tests[run->suites[0].n_listed - 4]));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/trials/histories", test_histories);
    g_test_add_func("/trials/flaky-test-blames-nothing", test_flaky_test_blames_nothing);
    g_test_add_func("/trials/shortcut-that-fails-every-test", test_shortcut_that_fails_every_test);
    g_test_add_func("/trials/failure-among-neighbours-blames-sharing",
                    test_failure_among_neighbours_blames_sharing);
    g_test_add_func("/trials/suites-that-always-lack-memory", test_suites_that_always_lack_memory);
    g_test_add_func("/trials/two-culprits", test_two_culprits);
    g_test_add_func("/trials/broken-build-costs-little", test_broken_build_costs_little);
    return g_test_run();
}
