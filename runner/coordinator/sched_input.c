#include "runner/coordinator/sched_input.h"

#include "proto/transport/uplink.h"
#include "reports/shortcuts/shortcuts.h"

enum { MINUTE_MS = 60 * 1000 };

struct SchedInput {
    const Run *run, *timings;
    const Tf__Settings *settings;
    SchedSuite *suites;
    GArray *expected_us, *gpus_up_to, *suspects;
};

Tf__Suite sched_input_suite(const SchedInput *input, uint32_t index)
{
    const Tf__Settings *settings = input->settings;
    Tf__Suite suite = *input->run->suites[index].spec;
    if (!suite.timeout_ms)
        suite.timeout_ms = settings->timeout_ms;
    if (!suite.load_timeout_ms)
        suite.load_timeout_ms = suite.runs_on_load ? suite.timeout_ms : settings->load_timeout_ms;
    if (!suite.load_timeout_ms)
        suite.load_timeout_ms = CLAMP(10 * suite.timeout_ms, MINUTE_MS, 30 * MINUTE_MS);
    if (!suite.suite_timeout_ms)
        suite.suite_timeout_ms = settings->suite_timeout_ms;
    if (!suite.retries_choice_case) {
        suite.retries = settings->retries_choice_case ? settings->retries : suite.default_retries;
        suite.retries_choice_case = TF__SUITE__RETRIES_CHOICE_RETRIES;
    }
    return suite;
}

const Tf__Settings *sched_input_settings(const SchedInput *input)
{
    return input->settings;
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

static const RunSuite *timed_suite(const SchedInput *input, uint32_t suite)
{
    return input->timings ? run_find_suite(input->timings, input->run->suites[suite].name) : NULL;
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
    out->expected_memory_mb = timed->peak_bytes >> 20;
    if (!spec->n_only && timed->totals.tests > timed->n_tests) { /* A log, with only the sums. */
        out->expected_tests = timed->totals.tests;
        out->expected_tests_us = MAX(out->expected_tests_us, (uint64_t)timed->test_us);
    }
}

static void expect_tasks(SchedInput *input)
{
    for (guint i = 0; i < input->timings->tasks->len; i++) {
        const RunTask *task = input->timings->tasks->pdata[i];
        const RunSuite *suite =
            run_find_suite(input->run, input->timings->suites[task->suite].name);
        if (!suite || task->load_us <= 0)
            continue;
        SchedSuite *out = &input->suites[suite - input->run->suites];
        if (task->purpose != TF__PURPOSE__WORK)
            out->expected_trials_us += (uint64_t)(task->ended_at_us - task->started_at_us);
        /* The shortest: a run's first loads also wait for cold caches. */
        uint64_t *load_us = &out->expected_load_us;
        if (!*load_us || (uint64_t)task->load_us < *load_us)
            *load_us = (uint64_t)task->load_us;
    }
}

/* One suspect runs at a time, and alone on its node, so that the next death tells them apart. */
static Tf__Needs *isolate(const Tf__Needs *usual)
{
    Tf__Needs *needs = message_copy(usual);
    needs->alone_on_node = true;
    MESSAGE_APPEND(needs, run_locks, g_strdup("(suspects)"));
    return needs;
}

SchedInput *sched_input_new(const Run *run, const Tf__Settings *settings, const Run *timings)
{
    SchedInput *input = g_new(SchedInput, 1);
    *input = (SchedInput){.run = run,
                          .timings = timings,
                          .settings = settings,
                          .suites = g_new0(SchedSuite, run->n_suites),
                          .expected_us = g_array_new(false, false, sizeof(uint32_t)),
                          .gpus_up_to = g_array_new(false, false, sizeof(uint8_t)),
                          .suspects = g_array_new(false, false, sizeof(uint32_t))};
    for (uint32_t i = 0; i < run->n_suites; i++) {
        Tf__Suite spec = sched_input_suite(input, i);
        SchedSuite *suite = &input->suites[i];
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
        if (uplink_is_watching()) {
            suite->suspect_needs = isolate(spec.needs);
            suite->load_is_suspect = uplink_is_suspect(spec.name, NULL);
        }
        if (timed_suite(input, i))
            expect(suite, timings, timed_suite(input, i), &spec);
    }
    if (timings)
        expect_tasks(input);
    return input;
}

void sched_input_free(SchedInput *input)
{
    if (!input)
        return;
    for (uint32_t i = 0; i < input->run->n_suites; i++) {
        message_free((void *)input->suites[i].suspect_needs);
        g_free((void *)input->suites[i].after);
        g_free((void *)input->suites[i].prerequisites);
    }
    g_free(input->suites);
    g_array_unref(input->expected_us);
    g_array_unref(input->gpus_up_to);
    g_array_unref(input->suspects);
    g_free(input);
}

/* Whether tests may get fewer GPUs than their suite, in processes of their own. */
static bool may_narrow(const Tf__Suite *spec)
{
    return shortcuts_may_hide_gpus(spec->needs) && spec->needs->gpus_up_to > 1 && !spec->no_split &&
           !(spec->forgoes & TF__SHORTCUT__FEWER_GPUS);
}

SchedList sched_input_list(SchedInput *input, uint32_t index)
{
    const RunSuite *suite = &input->run->suites[index];
    SchedList list = {.count = suite->n_listed};
    if (suite->alone) {
        list.alone = (const uint32_t *)suite->alone->data;
        list.n_alone = suite->alone->len;
    }
    g_array_set_size(input->suspects, 0);
    for (uint32_t i = 0; i < list.count; i++)
        if (uplink_is_suspect(suite->name, suite->tests[i].name))
            g_array_append_val(input->suspects, i);
    list.suspects = (const uint32_t *)input->suspects->data;
    list.n_suspects = input->suspects->len;
    if (may_narrow(suite->spec)) {
        uint8_t *gpus_up_to = (uint8_t *)g_array_set_size(input->gpus_up_to, list.count)->data;
        for (uint32_t i = 0; i < list.count; i++)
            gpus_up_to[i] = suite->tests[i].gpus_up_to;
        list.gpus_up_to = gpus_up_to;
    }
    const RunSuite *timed = timed_suite(input, index);
    if (timed) {
        uint32_t *expected_us = (uint32_t *)g_array_set_size(input->expected_us, list.count)->data;
        for (uint32_t i = 0; i < list.count; i++)
            expected_us[i] = time_of(run_find_test(input->timings, timed, suite->tests[i].name));
        list.expected_us = expected_us;
    }
    return list;
}

static SchedPast past_of(const RunTest *test)
{
    SchedPast past = {.final = test->final};
    /* Every suite gets one GPU without asking. */
    if (test->collected_with_gpus > 1)
        past.gpus_wanted = test->collected_with_gpus;
    for (const RunAttempt *attempt = test->last; attempt; attempt = attempt->previous) {
        past.failed_attempts +=
            outcome_fails(attempt->outcome, attempt->strict) && !attempt->lacked_memory;
        past.lacked_memory |= attempt->lacked_memory;
        past.gpus_wanted = MAX(past.gpus_wanted, attempt->gpus_wanted);
    }
    return past;
}

SchedPast *sched_input_past(const RunSuite *suite)
{
    SchedPast *past = g_new(SchedPast, suite->n_listed);
    for (uint32_t i = 0; i < suite->n_listed; i++)
        past[i] = past_of(&suite->tests[i]);
    return past;
}

static void restore(SchedInput *input, Sched *sched, uint32_t index)
{
    const RunSuite *suite = &input->run->suites[index];
    if (suite->hash) {
        g_autofree SchedPast *past = sched_input_past(suite);
        SchedList list = sched_input_list(input, index);
        sched_restore(sched, index, &list, past);
    } else if (suite->n_tests > 0) { /* It has "(load)". */
        sched_restore(sched, index, NULL, NULL);
    }
}

Sched *sched_input_schedule(SchedInput *input, const SchedRank *ranks, uint32_t n_ranks)
{
    const Run *run = input->run;
    const RunTask *last = run->tasks->len ? run->tasks->pdata[run->tasks->len - 1] : NULL;
    Sched *sched = sched_new(input->suites, run->n_suites, ranks, n_ranks, last ? last->id + 1 : 1);
    for (uint32_t i = 0; i < run->n_suites; i++)
        restore(input, sched, i);
    return sched;
}
