#include "runner/forecast/workload.h"

#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "reports/shortcuts/shortcuts.h"

typedef struct {
    double sum, count;
} Mean;

/* What the tasks of one suite show. Only `plain_load` counts trials. */
typedef struct {
    Mean load, plain_load, exit, duration;
    double testing_us; /* From the end of each load to the end of its last test. */
} TaskSums;

static void mean_add(Mean *mean, double value)
{
    mean->sum += value;
    mean->count++;
}

static double mean_or(Mean mean, double otherwise)
{
    return mean.count > 0 ? mean.sum / mean.count : otherwise;
}

/* Whether the attempt was timed, outside a trial. In an imported run only a skip takes no time. */
static bool is_work(const RunAttempt *attempt)
{
    if (!attempt->task)
        return attempt->duration_us > 0 || attempt->outcome == TF__OUTCOME__SKIPPED;
    return attempt->outcome != TF__OUTCOME__NOT_RUN && attempt->task->purpose == TF__PURPOSE__WORK;
}

/* Executions */

bool workload_lacked_means(const RunAttempt *attempt)
{
    return attempt && (attempt->gpus_wanted || (attempt->lacked_memory && !attempt->final));
}

/* Returns the recorded attempt that the execution repeats, or NULL. */
static const RunAttempt *find_like(const RunTest *test, Occasion occasion)
{
    uint32_t count = 0;
    for (const RunAttempt *attempt = test->last; attempt; attempt = attempt->previous) {
        if (attempt->gpus_wanted > occasion.gpus || (attempt->lacked_memory && occasion.shares_gpu))
            return attempt;
        count += is_work(attempt) && !workload_lacked_means(attempt);
    }
    bool is_plain =
        occasion.purpose != TF__PURPOSE__WORK && occasion.purpose != TF__PURPOSE__CONTROL;
    if (is_plain && run_test_blames(test))
        return test->decisive;
    uint32_t wanted = occasion.purpose == TF__PURPOSE__WORK ? occasion.earlier : UINT32_MAX;
    for (const RunAttempt *attempt = test->last; attempt; attempt = attempt->previous)
        if (is_work(attempt) && !workload_lacked_means(attempt) && --count <= wanted)
            return attempt;
    return NULL;
}

Execution workload_execute(const WorkloadSuite *suite, Occasion occasion)
{
    const RunAttempt *like = occasion.test < suite->recorded->n_listed
                                 ? find_like(&suite->recorded->tests[occasion.test], occasion)
                                 : NULL;
    int64_t us = like ? like->duration_us : suite->unknown_us;
    return (Execution){(int64_t)((double)us * suite->scale), like};
}

/* Processes */

/* Returns the latest attempt of each task. */
static GHashTable *add_attempts(Workload *workload, TaskSums *sums)
{
    GHashTable *latest = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < workload->run->n_suites; i++) {
        const RunSuite *suite = &workload->run->suites[i];
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_listed; test++) {
            for (const RunAttempt *attempt = test->last; attempt; attempt = attempt->previous) {
                if (!attempt->task || !is_work(attempt))
                    continue;
                mean_add(&sums[i].duration, (double)attempt->duration_us);
                workload->suites[i].shortcuts |= attempt->shortcuts & SHORTCUTS_OF_PROCESS;
                const RunAttempt *other = g_hash_table_lookup(latest, attempt->task);
                if (!other || other->serial < attempt->serial)
                    g_hash_table_insert(latest, (void *)attempt->task, (void *)attempt);
            }
        }
    }
    return latest;
}

static void add_task(TaskSums *sums, const RunTask *task, const RunAttempt *last)
{
    if (task->purpose != TF__PURPOSE__WORK) {
        if (task->loaded && !task->preloaded)
            mean_add(&sums->plain_load, (double)task->load_us);
    } else if (task->loaded) {
        int64_t loaded_at_us = task->started_at_us + task->load_us;
        int64_t done_at_us = last ? last->started_at_us + last->duration_us : 0;
        done_at_us = MAX(done_at_us, loaded_at_us);
        mean_add(&sums->load, (double)task->load_us);
        sums->testing_us += (double)(done_at_us - loaded_at_us);
        if (task->ended)
            mean_add(&sums->exit, (double)(task->ended_at_us - done_at_us));
    } else if (task->ended) {
        mean_add(&sums->load, (double)(task->ended_at_us - task->started_at_us));
    }
}

/* Sets the costs of each suite so that its recorded tasks would take as long as they did. */
static void time_processes(Workload *workload)
{
    const Run *run = workload->run;
    g_autofree TaskSums *sums = g_new0(TaskSums, run->n_suites);
    g_autoptr(GHashTable) latest = add_attempts(workload, sums);
    TaskSums all = {0};
    for (guint i = 0; i < run->tasks->len; i++) {
        const RunTask *task = run->tasks->pdata[i];
        add_task(&sums[task->suite], task, g_hash_table_lookup(latest, task));
        add_task(&all, task, g_hash_table_lookup(latest, task));
    }
    for (uint32_t i = 0; i < run->n_suites; i++) {
        WorkloadSuite *suite = &workload->suites[i];
        suite->load_us = (int64_t)mean_or(sums[i].load, mean_or(all.load, 0));
        suite->plain_load_us = (int64_t)mean_or(sums[i].plain_load, (double)suite->load_us);
        suite->exit_us = (int64_t)mean_or(sums[i].exit, mean_or(all.exit, 0));
        Mean durations = sums[i].duration;
        if (sums[i].testing_us > durations.sum)
            suite->between_us = (int64_t)((sums[i].testing_us - durations.sum) / durations.count);
        suite->scale = sums[i].testing_us < durations.sum ? sums[i].testing_us / durations.sum : 1;
    }
}

static void time_session(Workload *workload)
{
    const Run *run = workload->run;
    if (!run->tasks->len)
        return;
    int64_t first_us = ((const RunTask *)run->tasks->pdata[0])->started_at_us, last_us = 0;
    for (guint i = 0; i < run->sessions->len; i++) {
        int64_t at_us = ((const Tf__Session *)run->sessions->pdata[i])->started_at_ms * 1000;
        if (at_us <= first_us)
            workload->start_us = first_us - at_us;
    }
    for (guint i = 0; i < run->tasks->len; i++)
        last_us = MAX(last_us, ((const RunTask *)run->tasks->pdata[i])->ended_at_us);
    if (run->complete && run->sessions->len == 1)
        workload->end_us = run->elapsed_us - last_us;
}

/* Tests */

/* Counts the suite's tests, and returns the durations of those that have one. */
static Mean measure_suite(const Run *run, WorkloadSuite *suite)
{
    const RunSuite *recorded = suite->recorded;
    const RunAttempt *fault =
        recorded->state == SUITE_UNLOADED ? recorded->tests[recorded->n_listed].decisive : NULL;
    if (fault && fault->outcome != TF__OUTCOME__NOT_RUN && !recorded->n_listed)
        suite->bad_load = fault;
    /* An imported log may count tests that it does not name, and time only their sum. */
    suite->n_tests =
        recorded->n_listed + (MAX(recorded->totals.tests, recorded->n_tests) - recorded->n_tests);

    Mean measured = {0};
    double rest_us = (double)recorded->test_us;
    for (const RunTest *test = recorded->tests; test < recorded->tests + recorded->n_listed;
         test++) {
        const RunAttempt *first = find_like(test, (Occasion){0});
        if (first)
            mean_add(&measured, (double)first->duration_us);
        for (const RunAttempt *attempt = test->last; attempt; attempt = attempt->previous)
            rest_us -= (double)attempt->duration_us;
    }
    /* The other tests of an imported suite share the rest, which is none if a JUnit file has
     * rounded their times to zero. */
    if (!run->knows.times && recorded->test_us > 0 && suite->n_tests > measured.count &&
        (rest_us > 0 || recorded->state == SUITE_COUNTED)) {
        suite->unknown_us = (int64_t)(rest_us / (suite->n_tests - measured.count));
        return (Mean){measured.sum + rest_us, suite->n_tests};
    }
    suite->unknown_us = (int64_t)mean_or(measured, 0);
    return measured;
}

static bool is_unlisted(const WorkloadSuite *suite)
{
    return !suite->recorded->hash && !suite->n_tests && !suite->bad_load &&
           suite->recorded->state != SUITE_COUNTED;
}

/* A test without a duration gets the mean of its suite, or else of the run. A suite without a list
 * gets as many tests for its size as the others have. */
static void time_tests(Workload *workload)
{
    const Run *run = workload->run;
    g_autofree Mean *measured = g_new(Mean, run->n_suites);
    Mean all = {0};
    double tests = 0, size = 0, in_suites = 0;
    for (uint32_t i = 0; i < run->n_suites; i++) {
        WorkloadSuite *suite = &workload->suites[i];
        measured[i] = measure_suite(run, suite);
        all = (Mean){all.sum + measured[i].sum, all.count + measured[i].count};
        tests += suite->n_tests;
        in_suites += suite->recorded->totals.tests;
        size += suite->n_tests ? (double)suite->recorded->spec->size_hint + 1 : 0;
    }
    workload->measured_us = all.sum;
    workload->measured_tests = (uint64_t)all.count;
    /* A log may also count tests without saying which suite has them. */
    workload->guessed_tests = (uint64_t)MAX(run->totals.tests - in_suites, 0);
    workload->guessed_us = (double)workload->guessed_tests * mean_or(all, 0);

    for (uint32_t i = 0; i < run->n_suites; i++) {
        WorkloadSuite *suite = &workload->suites[i];
        if (is_unlisted(suite) && size > 0) {
            double share = ((double)suite->recorded->spec->size_hint + 1) / size;
            suite->n_tests = (uint32_t)CLAMP(share * tests, 1, LIMIT_SUITE_TESTS);
            workload->guessed_suites++;
        }
        if (measured[i].count == 0)
            suite->unknown_us = (int64_t)mean_or(all, 0);
        uint32_t guessed = suite->n_tests - (uint32_t)measured[i].count;
        workload->guessed_tests += guessed;
        workload->guessed_us += (double)guessed * (double)suite->unknown_us;
    }
}

static bool check_measured(const Workload *workload, GError **error)
{
    const Run *run = workload->run;
    const char *cure = run->resumable ? "resume it first" : "give one that testfan has run in full";
    if (workload->measured_us <= 0)
        return fail(error, "%s has no durations of tests to forecast from; %s", run->folder, cure);
    if (workload->guessed_us > workload->measured_us ||
        workload->measured_tests + workload->guessed_tests > LIMIT_RUN_TESTS)
        return fail(error,
                    "%s has durations for only %s of about %s tests, too few to forecast from; %s",
                    run->folder, text_count(workload->measured_tests).text,
                    text_count(workload->measured_tests + workload->guessed_tests).text, cure);
    return true;
}

Workload *workload_new(const Run *run, GError **error)
{
    g_autoptr(Workload) workload = g_new(Workload, 1);
    *workload = (Workload){.run = run, .suites = g_new0(WorkloadSuite, run->n_suites)};
    for (uint32_t i = 0; i < run->n_suites; i++)
        workload->suites[i].recorded = &run->suites[i];
    time_session(workload);
    time_processes(workload);
    time_tests(workload);
    return check_measured(workload, error) ? g_steal_pointer(&workload) : NULL;
}

void workload_free(Workload *workload)
{
    g_free(workload->suites);
    g_free(workload);
}
