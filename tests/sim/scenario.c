#include "tests/sim/scenario.h"

#include <math.h>

static void sim_suite_free(SimSuite *suite)
{
    g_array_unref(suite->after);
    g_array_unref(suite->prerequisites);
    g_array_unref(suite->alone);
    g_free(suite->duration_us);
    g_free(suite->behaviour);
    g_free(suite->gpus_up_to);
    g_free(suite);
}

Scenario *scenario_new(void)
{
    Scenario *scenario = g_new(Scenario, 1);
    *scenario = (Scenario){
        .suites = g_ptr_array_new_with_free_func((GDestroyNotify)sim_suite_free),
        .ranks = g_array_new(false, false, sizeof(SchedRank)),
        .least_delay_us = 500,
        .most_delay_us = 10 * 1000,
        .bad_node = SIM_NONE,
        .bad_gpu_rank = SIM_NONE,
    };
    return scenario;
}

void scenario_free(Scenario *scenario)
{
    g_ptr_array_unref(scenario->suites);
    g_array_unref(scenario->ranks);
    g_free(scenario);
}

SimSuite *scenario_add_suite(Scenario *scenario, uint32_t count, uint64_t load_us)
{
    SimSuite *suite = g_new(SimSuite, 1);
    *suite = (SimSuite){
        .needs = TF__NEEDS__INIT,
        .after = g_array_new(false, false, sizeof(uint32_t)),
        .prerequisites = g_array_new(false, false, sizeof(uint32_t)),
        .alone = g_array_new(false, false, sizeof(uint32_t)),
        .count = count,
        .duration_us = g_new0(uint32_t, count),
        .behaviour = g_new0(uint8_t, count),
        .gpus_up_to = g_new0(uint8_t, count),
        .load_us = load_us,
    };
    g_ptr_array_add(scenario->suites, suite);
    return suite;
}

void scenario_add_ranks(Scenario *scenario, uint32_t count, uint32_t slots, uint32_t gpus)
{
    for (uint32_t i = 0; i < count; i++) {
        SchedRank rank = {
            .node = scenario->ranks->len, .slots = slots, .gpus = gpus, .cpus = slots};
        g_array_append_val(scenario->ranks, rank);
    }
}

SimName sim_name(char letter, uint32_t number)
{
    SimName name;
    g_snprintf(name.text, sizeof name.text, "%c%u", letter, number);
    return name;
}

uint32_t sim_number(const char *name)
{
    return (uint32_t)g_ascii_strtoull(name + 1, NULL, 10);
}

static Tf__Suite *plan_suite(const SimSuite *suite, uint32_t index)
{
    Tf__Suite *spec = suite_new(sim_name('s', index).text, "virtual");
    message_free(spec->needs);
    spec->needs = message_copy(&suite->needs);
    spec->no_split = suite->spec.no_split;
    spec->process_per_test = suite->spec.process_per_test;
    spec->process_per_range = suite->spec.process_per_range;
    spec->default_retries = suite->spec.retries;
    spec->suite_timeout_ms = suite->spec.timeout_ms;
    spec->size_hint = suite->spec.size_hint;
    for (uint32_t i = 0; i < suite->after->len; i++)
        MESSAGE_APPEND(spec, after,
                       g_strdup(sim_name('s', g_array_index(suite->after, uint32_t, i)).text));
    for (uint32_t i = 0; i < suite->prerequisites->len; i++)
        MESSAGE_APPEND(
            spec, prerequisites,
            g_strdup(sim_name('s', g_array_index(suite->prerequisites, uint32_t, i)).text));
    return spec;
}

Tf__Plan *scenario_plan(const Scenario *scenario)
{
    Tf__Plan *plan = message_new(&tf__plan__descriptor);
    plan->settings = message_new(&tf__settings__descriptor);
    plan->settings->no_trials = !scenario->trials;
    for (uint32_t i = 0; i < scenario->suites->len; i++)
        MESSAGE_APPEND(plan, suites, plan_suite(scenario_suite(scenario, i), i));
    return plan;
}

static void add_timings(const SimSuite *suite, SchedSuite *spec)
{
    spec->expected_load_us = suite->load_us;
    spec->expected_tests = suite->count;
    for (uint32_t test = 0; test < suite->count; test++) {
        spec->expected_tests_us += suite->duration_us[test];
        spec->expected_longest_us = MAX(spec->expected_longest_us, suite->duration_us[test]);
    }
}

static SchedSuite spec_of(const SimSuite *suite)
{
    SchedSuite spec = suite->spec;
    spec.needs = &suite->needs;
    spec.after = (uint32_t *)suite->after->data;
    spec.n_after = suite->after->len;
    spec.prerequisites = (uint32_t *)suite->prerequisites->data;
    spec.n_prerequisites = suite->prerequisites->len;
    if (suite->timed)
        add_timings(suite, &spec);
    return spec;
}

SchedSuite *scenario_specs(const Scenario *scenario)
{
    SchedSuite *specs = g_new(SchedSuite, scenario->suites->len);
    for (uint32_t i = 0; i < scenario->suites->len; i++)
        specs[i] = spec_of(scenario_suite(scenario, i));
    return specs;
}

SchedList sim_suite_list(const SimSuite *suite)
{
    return (SchedList){
        .count = suite->count,
        .alone = (uint32_t *)suite->alone->data,
        .n_alone = suite->alone->len,
        .gpus_up_to = suite->gpus_up_to,
        .expected_us = suite->timed ? suite->duration_us : NULL,
    };
}

double scenario_floor_us(const Scenario *scenario)
{
    uint64_t sum_us = 0, longest_us = 0, slots = 0;
    for (uint32_t i = 0; i < scenario->suites->len; i++) {
        SchedSuite spec = {0};
        add_timings(scenario_suite(scenario, i), &spec);
        sum_us += spec.expected_load_us + spec.expected_tests_us;
        longest_us = MAX(longest_us, spec.expected_load_us + spec.expected_longest_us);
    }
    for (uint32_t i = 0; i < scenario->ranks->len; i++)
        slots += scenario_rank(scenario, i)->slots;
    return MAX((double)sum_us / (double)slots, (double)longest_us);
}

uint32_t sim_setting(const char *name, uint32_t otherwise)
{
    return g_getenv(name) ? (uint32_t)g_ascii_strtoull(g_getenv(name), NULL, 10) : otherwise;
}

bool sim_chance(GRand *rand, double p)
{
    return p > 0 && g_rand_double(rand) < p;
}

uint32_t sim_from_to(GRand *rand, uint32_t least, uint32_t most)
{
    return (uint32_t)g_rand_int_range(rand, (int32_t)least, (int32_t)most + 1);
}

/* Every order of magnitude is as likely as the next. */
static uint32_t any_size(GRand *rand, uint32_t least, uint32_t most)
{
    return (uint32_t)exp(g_rand_double_range(rand, log(least), log(most + 1)));
}

static void add_random_ranks(Scenario *scenario, GRand *rand)
{
    bool huge = sim_chance(rand, 0.03), has_gpus = sim_chance(rand, 0.6);
    uint32_t count = huge ? 64 : any_size(rand, 1, 16), per_node = sim_from_to(rand, 1, 2);
    for (uint32_t i = 0; i < count; i++) {
        SchedRank rank = {
            .node = i / per_node,
            .slots = huge ? 16 : any_size(rand, 1, 8),
            .gpus = has_gpus && sim_chance(rand, 0.9) ? sim_from_to(rand, 1, 4) : 0,
            .cpus = any_size(rand, 1, 32),
            .node_memory_mb = 1000,
        };
        g_array_append_val(scenario->ranks, rank);
    }
}

static void set_random_needs(Tf__Needs *needs, GRand *rand, double p)
{
    static char *locks[] = {(char *)"port", (char *)"build"};
    needs->no_gpu = sim_chance(rand, p);
    needs->gpus = !needs->no_gpu && sim_chance(rand, p) ? any_size(rand, 1, 5) : 0;
    needs->gpus_up_to = !needs->no_gpu && sim_chance(rand, p) ? sim_from_to(rand, 2, 8) : 0;
    needs->cpus = sim_chance(rand, p) ? any_size(rand, 1, 16) : 0;
    needs->cpus_up_to = sim_chance(rand, p) ? any_size(rand, 1, 64) : 0;
    needs->memory_mb = sim_chance(rand, p) ? sim_from_to(rand, 100, 1100) : 0;
    needs->alone_on_gpus = sim_chance(rand, p);
    needs->alone_on_node = sim_chance(rand, p / 2);
    needs->node_locks = needs->run_locks = locks;
    needs->n_node_locks = sim_chance(rand, p) ? sim_from_to(rand, 1, 2) : 0;
    needs->n_run_locks = sim_chance(rand, p / 2) ? sim_from_to(rand, 1, 2) : 0;
    needs->nodes = sim_chance(rand, p) ? sim_from_to(rand, 1, 3) : 0;
    needs->ranks = needs->nodes ? needs->nodes + sim_from_to(rand, 0, 3) : 0;
}

static void set_random_tests(SimSuite *suite, GRand *rand, double p)
{
    uint32_t longest_us = any_size(rand, 100, 5 * 1000 * 1000);
    double odd = sim_chance(rand, 3 * p) ? 1.0 / any_size(rand, 1, 50) : 0;
    double alone = sim_chance(rand, p) ? 0.2 : 0;
    uint32_t usual = sim_from_to(rand, 1, DOES_COUNT - 1);
    for (uint32_t test = 0; test < suite->count; test++) {
        suite->duration_us[test] = any_size(rand, 50, longest_us);
        if (sim_chance(rand, odd))
            suite->behaviour[test] =
                sim_chance(rand, 0.8) ? usual : sim_from_to(rand, 1, DOES_COUNT - 1);
        if (sim_chance(rand, alone))
            g_array_append_val(suite->alone, test);
        if (suite->needs.gpus_up_to > 1)
            suite->gpus_up_to[test] = (uint8_t)(test / 3 % suite->needs.gpus_up_to);
    }
}

static double trouble(GRand *rand, double p)
{
    return sim_chance(rand, p / 2) ? sim_from_to(rand, 1, 3) / 3.0 : 0;
}

static void add_random_suite(Scenario *scenario, GRand *rand, double p)
{
    uint32_t index = scenario->suites->len;
    bool per_test = sim_chance(rand, p / 2);
    uint32_t count = any_size(rand, 1, per_test ? 30 : sim_chance(rand, 0.05) ? 3000 : 150) - 1;
    SimSuite *suite = scenario_add_suite(scenario, count, any_size(rand, 1000, 3 * 1000 * 1000));
    set_random_needs(&suite->needs, rand, p);
    set_random_tests(suite, rand, p);
    suite->spec.no_split = sim_chance(rand, p);
    suite->spec.process_per_test = per_test;
    suite->spec.process_per_range = sim_chance(rand, p);
    suite->spec.retries = sim_from_to(rand, 0, 3);
    suite->spec.timeout_ms = sim_chance(rand, p / 2) ? any_size(rand, 100, 60 * 1000) : 0;
    suite->spec.size_hint = sim_from_to(rand, 0, 2 * count);
    suite->timed = sim_chance(rand, 0.3);
    suite->load_fails = trouble(rand, p);
    suite->ends_silently = trouble(rand, p);
    suite->list_differs = trouble(rand, p);
    suite->exit_fails = trouble(rand, p);
    suite->cut_at_exit = trouble(rand, p);
    suite->n_late = sim_chance(rand, p) ? sim_from_to(rand, 0, count) : 0;
    suite->late_for_gpus = sim_chance(rand, 0.5);
    while (index && sim_chance(rand, p)) {
        uint32_t other = sim_from_to(rand, 0, index - 1);
        g_array_append_val(sim_chance(rand, 0.5) ? suite->after : suite->prerequisites, other);
    }
}

Scenario *scenario_random(uint32_t seed)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    Scenario *scenario = scenario_new();
    add_random_ranks(scenario, rand);
    double p = g_rand_double_range(rand, 0, 0.25);
    for (uint32_t n = any_size(rand, 1, scenario->ranks->len < 64 ? 40 : 1500); n > 0; n--)
        add_random_suite(scenario, rand, p);

    uint32_t last_rank = scenario->ranks->len - 1;
    if (sim_chance(rand, 0.15))
        scenario->bad_node = (int)scenario_rank(scenario, sim_from_to(rand, 0, last_rank))->node;
    if (sim_chance(rand, 0.15))
        scenario->bad_gpu_rank = (int)sim_from_to(rand, 0, last_rank);
    if (scenario->bad_node != SIM_NONE || scenario->bad_gpu_rank != SIM_NONE)
        scenario->badness = sim_from_to(rand, BAD_FAILS, BAD_CANNOT_LOAD);
    scenario->most_delay_us = any_size(rand, 1000, 500 * 1000);
    scenario->losses = sim_chance(rand, 0.5) ? sim_from_to(rand, 1, 4) : 0;
    scenario->restarts = sim_chance(rand, 0.4) ? sim_from_to(rand, 1, 3) : 0;
    scenario->span_us = (uint64_t)(2 * scenario_floor_us(scenario)) + 1;
    scenario->jumbled = sim_chance(rand, 0.3);
    scenario->trials = sim_chance(rand, 0.5);
    return scenario;
}
