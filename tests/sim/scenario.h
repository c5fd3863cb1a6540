/* scenario.h - virtual suites and ranks, and what goes wrong with them. */
#pragma once

#include "proto/message.h"
#include "runner/sched/sched.h"

typedef enum {
    DOES_PASS,
    DOES_FAIL,
    DOES_SKIP,
    DOES_FAIL_FIRST, /* Flaky: only its first execution fails, wherever that is. */
    DOES_FAIL_THEN_SKIP,
    DOES_CRASH,
    DOES_CRASH_FIXTURE, /* The crash covers the next few tests too. */
    DOES_POISON,        /* It fails, and the worker ends its process. */
    DOES_WANT_GPUS,     /* It skips with fewer than SIM_GPUS_WANTED. */
    DOES_FAIL_TEARDOWN, /* A shared teardown fails, unless it is the first test of its process. */
    DOES_COUNT,         /* Those before this do not depend on shortcuts. */
    DOES_FAIL_FORKED,
    DOES_CRASH_FORKED,
    DOES_FAIL_UNDER_UNITTEST,
    DOES_FAIL_WITH_HIDDEN_GPUS,
    DOES_FAIL_SHARING, /* It fails on a shared GPU, and does not say why. */
    DOES_LACK_MEMORY,  /* It fails there for want of memory. */
    DOES_SKIP_FOR_MEMORY,
    DOES_NEED_FIRST,         /* It fails unless its process has run the suite's first test. */
    DOES_SKIP_WITHOUT_FIRST, /* It skips then, and fails otherwise. */
    DOES_SPOIL,              /* It fails, and so does each DOES_PASS after it in its process. */
} Behaviour;

enum { SIM_GPUS_WANTED = 2 };

typedef struct {
    SchedSuite spec;
    Tf__Needs needs;
    GArray *after, *prerequisites, *alone; /* Of uint32_t. */
    uint32_t count;
    uint32_t *duration_us;
    uint8_t *behaviour;
    uint8_t *gpus_up_to; /* As in SchedList, but never NULL. */
    uint64_t load_us;
    bool timed; /* The scheduler is told the durations. */

    /* The last `n_late` tests are collected by every load but the first or, with `late_for_gpus`,
     * by those that have SIM_GPUS_WANTED. */
    uint32_t n_late;
    bool late_for_gpus;
    bool cannot_load_on_gpus; /* With SIM_GPUS_WANTED. */

    /* The chance of each, for every task. */
    double load_fails, ends_silently, list_differs, exit_fails;
    double cut_at_exit; /* The task is cut short behind its last test. */
} SimSuite;

enum { SIM_NONE = -1 };

typedef enum { BAD_FAILS, BAD_CRASHES, BAD_CANNOT_LOAD } Badness;

typedef struct {
    GPtrArray *suites;                      /* Of SimSuite. */
    GArray *ranks;                          /* Of SchedRank. */
    uint32_t least_delay_us, most_delay_us; /* Of a message, one way. */
    uint32_t exit_us;                       /* From a process's last test to its end. */

    /* Everything goes wrong, fast, on this node, and on GPU 0 of this rank. */
    int bad_node, bad_gpu_rank;
    Badness badness;
    /* This many ranks are lost, and this often the coordinator dies, each within `span_us` of the
     * start of a session. */
    uint32_t losses, restarts;
    uint64_t span_us;
    bool trials;  /* Processes take shortcuts, and the run has trials. */
    bool jumbled; /* Workers also send messages twice, and results that nobody asked for. */
} Scenario;

Scenario *scenario_new(void);
void scenario_free(Scenario *scenario);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scenario, scenario_free)

/* Its tests pass and take no time, until the caller changes that. */
SimSuite *scenario_add_suite(Scenario *scenario, uint32_t count, uint64_t load_us);
/* Each is on a node of its own. */
void scenario_add_ranks(Scenario *scenario, uint32_t count, uint32_t slots, uint32_t gpus);

static inline SimSuite *scenario_suite(const Scenario *scenario, uint32_t index)
{
    return g_ptr_array_index(scenario->suites, index);
}

static inline const SchedRank *scenario_rank(const Scenario *scenario, uint32_t index)
{
    return &g_array_index(scenario->ranks, SchedRank, index);
}

/* Suites are named "s0", tests "t0", nodes "n0" and GPUs "g0", and so on. */
typedef struct {
    char text[12];
} SimName;

SimName sim_name(char letter, uint32_t number);
uint32_t sim_number(const char *name);

/* The caller frees the plan, which has default settings and no id. */
Tf__Plan *scenario_plan(const Scenario *scenario);

/* What a scheduler is told that has no coordinator. Both point into the suites. The caller frees
 * the array. */
SchedSuite *scenario_specs(const Scenario *scenario);
SchedList sim_suite_list(const SimSuite *suite);

/* The tests' time and one load of each suite, shared among the slots; or the longest test with its
 * load, if that is more. */
double scenario_floor_us(const Scenario *scenario);

/* Returns the number in the environment variable, if that is set. */
uint32_t sim_setting(const char *name, uint32_t otherwise);

bool sim_chance(GRand *rand, double p);
uint32_t sim_from_to(GRand *rand, uint32_t least, uint32_t most);

/* Any cluster of up to 1,024 slots, with any needs and any trouble. */
Scenario *scenario_random(uint32_t seed);
