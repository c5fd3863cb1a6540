#include "runner/trials/lessons.h"

#include "reports/shortcuts/shortcuts.h"
#include "runner/sched/base/tuning.h"
#include "runner/trials/tuning.h"

static void add_spoiler(Tf__Suite *spec, const char *name)
{
    for (size_t i = 0; i < spec->n_spoilers; i++)
        if (g_str_equal(spec->spoilers[i], name))
            return;
    MESSAGE_APPEND(spec, spoilers, g_strdup(name));
}

static bool lacked_memory(const RunAttempt *attempt)
{
    while (attempt && !attempt->lacked_memory)
        attempt = attempt->previous;
    return attempt != NULL;
}

/* Most suites have only a few large tests, and the others go on sharing. */
static void learn_of_sharing(Tf__Suite *spec, const RunSuite *earlier)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < earlier->spec->n_alone_tests; i++)
        g_ptr_array_add(names, earlier->spec->alone_tests[i]);
    uint32_t n_blamed = 0;
    for (const RunTest *test = earlier->tests; test < earlier->tests + earlier->n_listed; test++) {
        if (run_test_blames(test) == TF__SHORTCUT__SHARED_GPU) {
            g_ptr_array_add(names, (void *)test->name);
            n_blamed++;
        }
    }
    if (earlier->spec->forgoes & TF__SHORTCUT__SHARED_GPU || lacked_memory(earlier->load_faults) ||
        n_blamed >= tests_to_stop_sharing(earlier->n_listed)) {
        spec->forgoes |= TF__SHORTCUT__SHARED_GPU;
        spec->needs->alone_on_gpus = true;
        return;
    }
    for (guint i = 0; i < names->len; i++)
        MESSAGE_APPEND(spec, alone_tests, g_strdup(names->pdata[i]));
}

static void learn(Tf__Suite *spec, const RunSuite *earlier, int64_t run_us)
{
    uint32_t blamed = earlier->spec->forgoes;
    for (size_t i = 0; i < earlier->spec->n_spoilers; i++)
        add_spoiler(spec, earlier->spec->spoilers[i]);
    for (const RunTest *test = earlier->tests; test < earlier->tests + earlier->n_listed; test++) {
        blamed |= run_test_blames(test);
        for (size_t i = 0; run_test_blames(test) && test->trials->culprits[i]; i++)
            add_spoiler(spec, test->trials->culprits[i]);
    }

    learn_of_sharing(spec, earlier);
    spec->forgoes |= blamed & SHORTCUTS_OF_PROCESS;
    /* A suite that would outlast the run on one slot is better split, and tried again. */
    if (blamed & SHORTCUTS_OF_ORDER && earlier->test_us <= MAX(run_us, LEAST_LONGEST_US)) {
        spec->forgoes |= TF__SHORTCUT__SPLIT;
        spec->no_split = true;
    }
    if (blamed & TF__SHORTCUT__FEWER_GPUS && shortcuts_may_hide_gpus(spec->needs)) {
        spec->forgoes |= TF__SHORTCUT__FEWER_GPUS;
        spec->needs->gpus_up_to = UINT32_MAX;
    }
}

void lessons_apply(Tf__Plan *plan, const Run *earlier)
{
    for (size_t i = 0; i < plan->n_suites; i++) {
        const RunSuite *suite = run_find_suite(earlier, plan->suites[i]->name);
        if (suite)
            learn(plan->suites[i], suite, earlier->elapsed_us);
    }
}
