#include "runner/trials/lessons.h"

#include "reports/shortcuts/shortcuts.h"
#include "runner/trials/tuning.h"

static void add_spoiler(Tf__Suite *spec, const char *name)
{
    for (size_t i = 0; i < spec->n_spoilers; i++)
        if (g_str_equal(spec->spoilers[i], name))
            return;
    MESSAGE_APPEND(spec, spoilers, g_strdup(name));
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
