#include "runner/forecast/floor.h"

#include "reports/analysis/phrase.h"

/* What one suite takes at least. */
typedef struct {
    double slot_us;                  /* All its processes, added up. */
    double whole_gpu_us;             /* Its time on GPUs that it does not share. */
    double held_gpu_us, busy_gpu_us; /* Its part of the slots, and of the work, of the others. */
    double longest_us;               /* Its longest test, with all attempts and a load. */
    const RunTest *longest;
    double ends_us; /* When it can end, if the suites before it end as soon as they can. */
} SuiteFloor;

typedef struct {
    const Workload *workload;
    const Allocation *allocation;
    const Run *run;
    const Tf__RankInfo *rank; /* All are alike, and the first GPU has the most slots. */
    SuiteFloor *suites;
    Floor highest;
} FloorSearch;

static G_GNUC_PRINTF(4, 5) void propose(FloorSearch *search, double us, const char *bound,
                                        const char *format, ...)
{
    /* Of two that are equal but for rounding, the first tells more. */
    if (search->highest.reason && us <= (double)search->highest.us * 1.001 + 1000)
        return;
    g_free(search->highest.reason);
    va_list args;
    va_start(args, format);
    search->highest = (Floor){(int64_t)us, bound, g_strdup_vprintf(format, args)};
    va_end(args);
}

static uint32_t count_gpus(const RunTask *task)
{
    return g_strv_length((char **)task->gpus);
}

static void add_time(const FloorSearch *search, SuiteFloor *suite, double us, uint32_t gpus,
                     bool alone, double busy)
{
    suite->slot_us += us;
    if (alone) {
        suite->whole_gpu_us += us * gpus;
    } else if (gpus) {
        suite->held_gpu_us += us * gpus / search->rank->gpu_slots[0];
        suite->busy_gpu_us += us * gpus * busy;
    }
}

static void add_test(const FloorSearch *search, uint32_t index, uint32_t test, bool alone)
{
    const WorkloadSuite *costs = &search->workload->suites[index];
    const RunSuite *suite = &search->run->suites[index];
    SuiteFloor *least = &search->suites[index];
    double process_us = (double)(costs->load_us + costs->exit_us), test_us = process_us;
    g_autoptr(GPtrArray) attempts = run_attempts(suite->tests[test].last);
    for (guint i = 0, earlier = 0; i < attempts->len; i++) {
        const RunAttempt *attempt = attempts->pdata[i];
        if (!attempt->task || attempt->task->purpose != TF__PURPOSE__WORK ||
            workload_lacked_means(attempt))
            continue;
        uint32_t gpus = count_gpus(attempt->task);
        Execution execution =
            workload_execute(costs, (Occasion){.test = test, .earlier = earlier++, .gpus = gpus});
        double us = (double)(execution.us + costs->between_us);
        test_us += us;
        /* A task may have run the test on more GPUs than it needs. */
        if (suite->tests[test].gpus_up_to)
            gpus = MIN(gpus, suite->tests[test].gpus_up_to);
        add_time(search, least, us, gpus, alone, search->allocation->gpu_busy);
        if (suite->spec->process_per_test && (test > 0 || earlier > 1))
            add_time(search, least, process_us, gpus, alone, 0);
    }
    if (test_us > least->longest_us) {
        least->longest_us = test_us;
        least->longest = &suite->tests[test];
    }
}

static double latest_end_us(const FloorSearch *search, char *const *names, size_t n_names)
{
    double us = 0;
    for (size_t i = 0; i < n_names; i++) {
        const RunSuite *suite = run_find_suite(search->run, names[i]);
        if (suite)
            us = MAX(us, search->suites[suite - search->run->suites].ends_us);
    }
    return us;
}

/* Adds up the suite of its first task. The suites that it waits for have been added before. */
static void add_suite(FloorSearch *search, const RunTask *first)
{
    const WorkloadSuite *costs = &search->workload->suites[first->suite];
    const RunSuite *suite = &search->run->suites[first->suite];
    const Tf__Suite *spec = suite->spec;
    SuiteFloor *least = &search->suites[first->suite];
    bool alone = spec->needs->alone_on_gpus;
    add_time(search, least, (double)(costs->load_us + (costs->bad_load ? 0 : costs->exit_us)),
             count_gpus(first), alone, 0);
    g_autofree bool *is_alone = g_new0(bool, suite->n_listed + 1);
    for (guint i = 0; suite->alone && i < suite->alone->len; i++)
        is_alone[g_array_index(suite->alone, uint32_t, i)] = true;
    for (uint32_t test = 0; test < suite->n_listed; test++)
        add_test(search, first->suite, test, alone || is_alone[test]);

    if (least->longest) {
        g_autofree char *name = phrase_test(suite, least->longest);
        propose(search, least->longest_us, "long_test", "one long test, %s", name);
    }
    if (spec->no_split)
        propose(search, least->slot_us, "serial_suite", "a suite that is not split, %s",
                spec->name);
    least->ends_us = (spec->no_split ? least->slot_us : least->longest_us) +
                     MAX(latest_end_us(search, spec->after, spec->n_after),
                         latest_end_us(search, spec->prerequisites, spec->n_prerequisites));
    propose(search, least->ends_us, "serial_suite", "suites that wait for each other, up to %s",
            spec->name);
}

static void propose_locks(FloorSearch *search, bool of_node)
{
    g_autoptr(GHashTable) held = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (uint32_t i = 0; i < search->run->n_suites; i++) {
        const Tf__Needs *needs = search->run->suites[i].spec->needs;
        char **names = of_node ? needs->node_locks : needs->run_locks;
        for (size_t j = 0; j < (of_node ? needs->n_node_locks : needs->n_run_locks); j++) {
            double *us = g_hash_table_lookup(held, names[j]);
            if (!us)
                g_hash_table_insert(held, names[j], us = g_new0(double, 1));
            *us += search->suites[i].slot_us / (of_node ? search->allocation->nodes : 1);
            propose(search, *us, "serial_suite", "the suites that take the lock %s", names[j]);
        }
    }
}

static void propose_totals(FloorSearch *search)
{
    const Allocation *has = search->allocation;
    double slot_us = 0, node_us = 0, cpu_us = 0, mb_us = 0;
    double whole_gpu_us = 0, held_gpu_us = 0, busy_gpu_us = 0;
    for (uint32_t i = 0; i < search->run->n_suites; i++) {
        const Tf__Needs *needs = search->run->suites[i].spec->needs;
        const SuiteFloor *suite = &search->suites[i];
        *(needs->alone_on_node ? &node_us : &slot_us) += suite->slot_us / has->nodes;
        held_gpu_us += suite->held_gpu_us / has->nodes;
        busy_gpu_us += suite->busy_gpu_us / has->nodes;
        whole_gpu_us += suite->whole_gpu_us / has->nodes;
        uint32_t cpus = MAX(needs->cpus, MIN(needs->cpus_up_to, has->cpus));
        cpu_us += cpus > 1 ? suite->slot_us * cpus / has->nodes : 0;
        mb_us += suite->slot_us * (double)needs->memory_mb / has->nodes;
    }
    slot_us /= search->rank->slots;
    if (node_us > slot_us)
        propose(search, node_us + slot_us, "serial_suite", "suites that have a node to themselves");
    propose(search, node_us + slot_us, "tests", "the tests' own time");
    double gpu_us = whole_gpu_us + MAX(held_gpu_us, busy_gpu_us);
    if (gpu_us > 0)
        propose(search, gpu_us / has->gpus, "gpus",
                "the GPUs, %.0f%% of whose time goes to tests that share none",
                100 * whole_gpu_us / gpu_us);
    propose(search, cpu_us / has->cpus, "cpus", "the CPUs that suites ask for");
    if (has->memory_mb)
        propose(search, mb_us / (double)has->memory_mb, "memory", "the memory that suites ask for");
}

Floor floor_find(const Workload *workload, const Allocation *allocation, const Run *simulated)
{
    const Tf__Session *session = simulated->sessions->pdata[0];
    g_autofree SuiteFloor *suites = g_new0(SuiteFloor, simulated->n_suites);
    g_autofree bool *added = g_new0(bool, simulated->n_suites);
    FloorSearch search = {workload, allocation, simulated, session->ranks[0], suites, {0}};
    for (guint i = 0; i < simulated->tasks->len; i++) {
        const RunTask *task = simulated->tasks->pdata[i];
        if (!added[task->suite])
            add_suite(&search, task);
        added[task->suite] = true;
    }
    propose_totals(&search);
    propose_locks(&search, true);
    propose_locks(&search, false);
    search.highest.us += workload->start_us + workload->end_us;
    return search.highest;
}
