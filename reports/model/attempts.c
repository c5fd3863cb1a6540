/* Folding attempts into their tests: which of them gives a test its outcome. */
#include "reports/model/fold.h"

#include "proto/util/error.h"
#include "reports/failure/failure.h"

enum { ATTEMPTS_PER_BLOCK = 4096 };

static RunAttempt *keep_attempt(Run *run, RunAttempt attempt)
{
    RunFold *fold = run->fold;
    if (fold->n_attempts % ATTEMPTS_PER_BLOCK == 0)
        g_ptr_array_add(fold->attempt_blocks, g_new(RunAttempt, ATTEMPTS_PER_BLOCK));
    RunAttempt *block = g_ptr_array_index(fold->attempt_blocks, fold->attempt_blocks->len - 1);
    attempt.serial = fold->n_attempts++;
    block[attempt.serial % ATTEMPTS_PER_BLOCK] = attempt;
    return &block[attempt.serial % ATTEMPTS_PER_BLOCK];
}

static void *allocate(Run *run, size_t bytes)
{
    void *memory = g_malloc0(bytes);
    g_ptr_array_add(run->fold->owned, memory);
    return memory;
}

/* Whether the attempt only stands in for the next one, which has the GPU to itself. */
static bool is_provisional(const RunAttempt *attempt)
{
    return attempt && attempt->lacked_memory && !attempt->final;
}

/* How much an outcome tells. */
static int weight(Tf__Outcome outcome)
{
    switch ((int)outcome) {
    case TF__OUTCOME__NOT_RUN:
        return 0;
    case TF__OUTCOME__UNKNOWN:
        return 1;
    case TF__OUTCOME__SKIPPED:
        return 2;
    default:
        return 3;
    }
}

/* Whether the attempt gives the test its outcome, in place of the one that `decided` it. */
static bool overrules(const RunAttempt *attempt, const RunAttempt *decided, const SuiteFold *suite)
{
    bool same_run = attempt->source == decided->source;
    if (is_provisional(attempt))
        return is_provisional(decided);
    if (same_run && is_provisional(decided) && attempt->outcome != TF__OUTCOME__NOT_RUN)
        return true;
    if (outcome_fails(decided->outcome, decided->strict) &&
        !outcome_fails(attempt->outcome, attempt->strict)) {
        /* A test that runs again only to show how its process ends gets no second chance. */
        if (same_run && decided->final)
            return false;
        /* Only the whole suite is sure to set up the fixture again. */
        if (decided->shared_teardown && (same_run || attempt->source != suite->whole_source))
            return false;
    }
    /* A skip that asked for more GPUs is no outcome if the attempt with them could not be made. */
    if (same_run && decided->outcome == TF__OUTCOME__SKIPPED && !decided->final)
        return true;
    return weight(attempt->outcome) >= weight(decided->outcome);
}

static void add_attempt(RunTest *test, RunAttempt *attempt)
{
    attempt->previous = test->last;
    test->last = attempt;
    test->final = attempt->final;
    if (attempt->outcome != TF__OUTCOME__NOT_RUN && test->attempts < UINT16_MAX)
        test->attempts++;
}

static void decide(RunTest *test, const RunAttempt *attempt)
{
    test->decisive = attempt;
    test->outcome = attempt->outcome;
    test->fails = outcome_fails(attempt->outcome, attempt->strict);
}

static RunTest *test_of_attempt(Run *run, const Tf__Attempt *record, GError **error)
{
    if (!fold_check_suite(run, record->suite, error))
        return NULL;
    RunSuite *suite = &run->suites[record->suite];
    if (record->phase == TF__PHASE__LOAD)
        return &run->fold->suites[record->suite].load;
    if (record->phase == TF__PHASE__EXIT)
        return &run->fold->suites[record->suite].exit;
    if (record->phase != TF__PHASE__TEST)
        fail(error, "an attempt has the unknown phase %d", (int)record->phase);
    else if (record->test >= suite->n_listed)
        fail(error, "suite %u has no test %u", record->suite, record->test);
    else
        return &suite->tests[record->test];
    return NULL;
}

static RunAttempt *make_attempt(Run *run, const Tf__Attempt *record, JournalPlace place,
                                GError **error)
{
    RunTask *task = record->task ? fold_find_task(run, record->task, error) : NULL;
    if (record->task && !task)
        return NULL;
    if (task && task->suite != record->suite) {
        fail(error, "task %u is not about suite %u", task->id, record->suite);
        return NULL;
    }
    if ((unsigned)record->outcome >= OUTCOME_COUNT) {
        fail(error, "an attempt has the unknown outcome %d", (int)record->outcome);
        return NULL;
    }

    g_autofree char *gist =
        outcome_fails(record->outcome, record->strict) ? failure_gist(record) : NULL;
    RunAttempt attempt = {
        .task = task,
        .message = fold_intern(run, record->message),
        .gist = gist ? fold_intern(run, gist) : "",
        .device = fold_intern(run, record->device),
        .started_at_us = task ? task->started_at_us + fold_sane_us(record->offset_us) : 0,
        .duration_us = fold_sane_us(record->duration_us),
        .place = place,
        .outcome = (uint8_t)record->outcome,
        .gpus_wanted = (uint8_t)MIN(record->gpus_wanted, UINT8_MAX),
        .source = (uint8_t)run->n_reruns,
        .shortcuts = (uint8_t)record->shortcuts,
        .failures = (uint16_t)MIN(record->failures, UINT16_MAX),
        .strict = record->strict,
        .final = record->final,
        .shared_teardown = record->shared_teardown,
        .late_skip = record->late_skip,
        .lacked_memory = record->lacked_memory,
        .had_neighbours = record->had_neighbours,
    };
    if (task)
        fold_extend_task(run, task, attempt.started_at_us + attempt.duration_us);
    return keep_attempt(run, attempt);
}

/* Returns the blame for a test that lacked memory and has then passed alone, or NULL. */
static RunTrials *blame_sharing(Run *run, const RunAttempt *attempt)
{
    static const char *no_culprits[] = {NULL};
    const RunAttempt *shared = attempt->previous;
    if (!is_provisional(shared) || shared->source != attempt->source ||
        !outcome_clears_failure(attempt->outcome, attempt->strict))
        return NULL;
    RunTrials *blame = allocate(run, sizeof *blame);
    *blame = (RunTrials){.blamed = TF__SHORTCUT__SHARED_GPU, .culprits = no_culprits};
    return blame;
}

bool fold_attempt(Run *run, const Tf__Attempt *record, JournalPlace place, GError **error)
{
    RunTest *test = test_of_attempt(run, record, error);
    RunAttempt *attempt = test ? make_attempt(run, record, place, error) : NULL;
    if (!attempt)
        return false;
    SuiteFold *suite = &run->fold->suites[record->suite];
    if (attempt->task && record->phase == TF__PHASE__TEST &&
        record->outcome != TF__OUTCOME__NOT_RUN)
        suite->last_result = ((RunTask *)attempt->task)->last_result = run->fold->n_attempts;

    add_attempt(test, attempt);
    if (test->decisive && !overrules(attempt, test->decisive, suite))
        return true;
    if (!outcome_clears_failure(attempt->outcome, attempt->strict))
        test->flaky = false;
    else if (test->decisive && test->fails && test->decisive->source == attempt->source &&
             !is_provisional(test->decisive))
        test->flaky = true;
    test->trials = test->flaky ? NULL : blame_sharing(run, attempt);
    attempt->decided = true;
    decide(test, attempt);
    return true;
}

bool fold_trial(Run *run, const Tf__Attempt *record, JournalPlace place, GError **error)
{
    if (record->phase != TF__PHASE__TEST || !record->task)
        return fail(error, "a trial has no test or no task");
    RunTest *test = test_of_attempt(run, record, error);
    RunAttempt *attempt = test ? make_attempt(run, record, place, error) : NULL;
    if (!attempt)
        return false;
    if (!test->trials)
        test->trials = allocate(run, sizeof(RunTrials));
    attempt->previous = test->trials->last;
    test->trials->last = attempt;
    return true;
}

/* Returns the attempt that had given the test its outcome before this journal, or NULL. */
static const RunAttempt *earlier_outcome(const Run *run, const RunTest *test)
{
    const RunAttempt *attempt = test->last;
    while (attempt && !(attempt->decided && attempt->source < run->n_reruns))
        attempt = attempt->previous;
    return attempt;
}

bool fold_blame(Run *run, const Tf__Blame *record, GError **error)
{
    if (!fold_check_suite(run, record->suite, error))
        return false;
    const RunSuite *suite = &run->suites[record->suite];
    RunTest *test = record->test < suite->n_listed ? &suite->tests[record->test] : NULL;
    const RunAttempt *trial = test && test->trials ? test->trials->last : NULL;
    while (trial && trial->task->id != record->task)
        trial = trial->previous;
    if (!trial || trial->outcome == TF__OUTCOME__NOT_RUN || !(uint8_t)record->shortcut)
        return fail(error, "a shortcut is blamed for test %u of suite %u without a trial",
                    record->test, record->suite);
    const char **culprits = allocate(run, (record->n_culprits + 1) * sizeof *culprits);
    for (size_t i = 0; i < record->n_culprits; i++) {
        if (record->culprits[i] >= suite->n_listed)
            return fail(error, "suite %u has no test %u", record->suite, record->culprits[i]);
        culprits[i] = suite->tests[record->culprits[i]].name;
    }

    RunAttempt *attempt = keep_attempt(run, *trial);
    attempt->final = true;
    add_attempt(test, attempt);
    /* In a rerun, the test may have to keep the failure of an earlier run, as it would by any other
     * attempt. */
    const RunAttempt *earlier = earlier_outcome(run, test);
    attempt->decided = !earlier || overrules(attempt, earlier, &run->fold->suites[record->suite]);
    test->flaky = false;
    test->trials->blamed = attempt->decided ? (uint8_t)record->shortcut : 0;
    test->trials->culprits = culprits;
    decide(test, attempt->decided ? attempt : earlier);
    return true;
}
