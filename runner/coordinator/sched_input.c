#include "runner/coordinator/sched_input.h"

enum { PYTORCH_RETRIES = 2, MINUTE_MS = 60 * 1000 };

struct Agenda {
    const Run *run, *timings;
    const Tf__Settings *settings;
    SchedSuite *suites;
    GArray *expected_us;
};

Tf__Suite agenda_suite(const Agenda *agenda, uint32_t index)
{
    const Tf__Settings *settings = agenda->settings;
    Tf__Suite suite = *agenda->run->suites[index].spec;
    if (!suite.timeout_ms)
        suite.timeout_ms = settings->timeout_ms;
    if (!suite.load_timeout_ms)
        suite.load_timeout_ms = settings->load_timeout_ms;
    if (!suite.load_timeout_ms)
        suite.load_timeout_ms = CLAMP(10 * suite.timeout_ms, MINUTE_MS, 30 * MINUTE_MS);
    if (!suite.suite_timeout_ms)
        suite.suite_timeout_ms = settings->suite_timeout_ms;
    if (!suite.retries_choice_case) {
        uint32_t usual = agenda->run->plan->pytorch ? PYTORCH_RETRIES : 0;
        suite.retries = settings->retries_choice_case ? settings->retries : usual;
        suite.retries_choice_case = TF__SUITE__RETRIES_CHOICE_RETRIES;
    }
    return suite;
}

/* The indices of those names that are planned. */
static uint32_t *find_suites(const Run *run, char *const *names, size_t n_names, uint32_t *found)
{
    uint32_t *indices = g_new(uint32_t, n_names);
    for (size_t i = 0; i < n_names; i++) {
        const RunSuite *suite = run_find_suite(run, names[i]);
        if (suite)
            indices[(*found)++] = (uint32_t)(suite - run->suites);
    }
    return indices;
}

static const RunSuite *timed_suite(const Agenda *agenda, uint32_t suite)
{
    return agenda->timings ? run_find_suite(agenda->timings, agenda->run->suites[suite].name)
                           : NULL;
}

/* Zero stands for unknown, so a known time is at least one. */
static uint32_t time_of(const RunTest *test)
{
    bool ran = test && test->decisive && test->outcome != TF__OUTCOME__NOT_RUN;
    return ran ? (uint32_t)CLAMP(test->decisive->duration_us, 1, (int64_t)UINT32_MAX) : 0;
}

static void expect(SchedSuite *out, const Run *timings, const RunSuite *timed,
                   const Tf__Suite *spec)
{
    size_t count = spec->n_only ? spec->n_only : timed->n_listed;
    for (size_t i = 0; i < count; i++) {
        uint32_t us =
            time_of(spec->n_only ? run_find_test(timings, timed, spec->only[i]) : &timed->tests[i]);
        out->expected_tests_us += us;
        out->expected_longest_us = MAX(out->expected_longest_us, us);
    }
    out->expected_tests = (uint32_t)count;
    if (!spec->n_only && timed->totals.tests > timed->n_tests) { /* A log, with only the sums. */
        out->expected_tests = timed->totals.tests;
        out->expected_tests_us = MAX(out->expected_tests_us, (uint64_t)timed->test_us);
    }
}

static void expect_loads(Agenda *agenda)
{
    for (guint i = 0; i < agenda->timings->tasks->len; i++) {
        const RunTask *task = agenda->timings->tasks->pdata[i];
        const RunSuite *suite =
            run_find_suite(agenda->run, agenda->timings->suites[task->suite].name);
        if (!suite || task->load_us <= 0)
            continue;
        /* The shortest: a run's first loads also wait for cold caches. */
        uint64_t *load_us = &agenda->suites[suite - agenda->run->suites].expected_load_us;
        if (!*load_us || (uint64_t)task->load_us < *load_us)
            *load_us = (uint64_t)task->load_us;
    }
}

Agenda *agenda_new(const Run *run, const Tf__Settings *settings, const Run *timings)
{
    Agenda *agenda = g_new(Agenda, 1);
    *agenda = (Agenda){.run = run,
                       .timings = timings,
                       .settings = settings,
                       .suites = g_new0(SchedSuite, run->n_suites),
                       .expected_us = g_array_new(false, false, sizeof(uint32_t))};
    for (uint32_t i = 0; i < run->n_suites; i++) {
        Tf__Suite spec = agenda_suite(agenda, i);
        SchedSuite *suite = &agenda->suites[i];
        *suite = (SchedSuite){.needs = spec.needs,
                              .no_split = spec.no_split,
                              .process_per_test = spec.process_per_test,
                              .process_per_range = spec.process_per_range,
                              .retries = spec.retries,
                              .timeout_ms = spec.suite_timeout_ms,
                              .size_hint = spec.size_hint};
        suite->after = find_suites(run, spec.after, spec.n_after, &suite->n_after);
        suite->prerequisites =
            find_suites(run, spec.prerequisites, spec.n_prerequisites, &suite->n_prerequisites);
        if (timed_suite(agenda, i))
            expect(suite, timings, timed_suite(agenda, i), &spec);
    }
    if (timings)
        expect_loads(agenda);
    return agenda;
}

void agenda_free(Agenda *agenda)
{
    if (!agenda)
        return;
    for (uint32_t i = 0; i < agenda->run->n_suites; i++) {
        g_free((void *)agenda->suites[i].after);
        g_free((void *)agenda->suites[i].prerequisites);
    }
    g_free(agenda->suites);
    g_array_unref(agenda->expected_us);
    g_free(agenda);
}

SchedList agenda_list(Agenda *agenda, uint32_t index)
{
    const RunSuite *suite = &agenda->run->suites[index];
    SchedList list = {.count = suite->n_listed};
    if (suite->alone) {
        list.alone = (const uint32_t *)suite->alone->data;
        list.n_alone = suite->alone->len;
    }
    const RunSuite *timed = timed_suite(agenda, index);
    if (timed) {
        uint32_t *expected_us = (uint32_t *)g_array_set_size(agenda->expected_us, list.count)->data;
        for (uint32_t i = 0; i < list.count; i++)
            expected_us[i] = time_of(run_find_test(agenda->timings, timed, suite->tests[i].name));
        list.expected_us = expected_us;
    }
    return list;
}

static SchedPast past_of(const RunTest *test)
{
    SchedPast past = {.final = test->final, .fails = test->fails};
    for (const RunAttempt *attempt = test->last; attempt; attempt = attempt->previous)
        past.failed_attempts += outcome_fails(attempt->outcome, attempt->strict);
    if (test->last && test->last->outcome == TF__OUTCOME__SKIPPED)
        past.gpus_wanted = test->last->gpus_wanted;
    return past;
}

static void restore(Agenda *agenda, Sched *sched, uint32_t index)
{
    const RunSuite *suite = &agenda->run->suites[index];
    if (suite->digest) {
        g_autofree SchedPast *past = g_new(SchedPast, suite->n_listed);
        for (uint32_t i = 0; i < suite->n_listed; i++)
            past[i] = past_of(&suite->tests[i]);
        SchedList list = agenda_list(agenda, index);
        sched_restore(sched, index, &list, past);
    } else if (suite->n_tests > 0) { /* It has "(load)". */
        sched_restore(sched, index, NULL, NULL);
    }
}

Sched *agenda_schedule(Agenda *agenda, const SchedRank *ranks, uint32_t n_ranks)
{
    const Run *run = agenda->run;
    const RunTask *last = run->tasks->len ? run->tasks->pdata[run->tasks->len - 1] : NULL;
    Sched *sched =
        sched_new(agenda->suites, run->n_suites, ranks, n_ranks, last ? last->id + 1 : 1);
    for (uint32_t i = 0; i < run->n_suites; i++)
        restore(agenda, sched, i);
    return sched;
}
