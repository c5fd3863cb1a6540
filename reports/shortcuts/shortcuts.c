#include "reports/shortcuts/shortcuts.h"

#include "reports/failure/signature.h"

static bool fails(const RunAttempt *attempt)
{
    return outcome_fails(attempt->outcome, attempt->strict);
}

/* What is an error to unittest is a failure to pytest. */
static Tf__Outcome kind_of(const RunAttempt *attempt)
{
    return attempt->outcome == TF__OUTCOME__ERROR ? TF__OUTCOME__FAILED : attempt->outcome;
}

bool shortcuts_may_hide_gpus(const Tf__Needs *needs)
{
    return !needs->no_gpu && !needs->gpus;
}

char *shortcuts_cause(const RunTest *test, const RunAttempt *attempt)
{
    g_autofree char *signature =
        signature_of(fails(attempt) ? attempt->gist : attempt->message, test->name, true);
    return g_strconcat(outcome_name(kind_of(attempt)), ": ", signature, NULL);
}

bool shortcuts_ends_alike(const RunTest *test, const RunAttempt *attempt)
{
    const RunAttempt *decisive = test->decisive;
    if (kind_of(attempt) != kind_of(decisive) || fails(attempt) != fails(decisive))
        return false;
    if (g_str_equal(attempt->gist, decisive->gist))
        return true;
    g_autofree char *one = shortcuts_cause(test, attempt), *other = shortcuts_cause(test, decisive);
    return g_str_equal(one, other);
}

const RunAttempt *shortcuts_original(const RunTest *test)
{
    const RunAttempt *original = test->decisive;
    /* A trial might not set up the fixture whose teardown failed, so its pass would mean nothing.
     */
    if (!original || !original->task || original->shared_teardown || run_test_blames(test))
        return NULL;
    if (!test->fails && !(test->outcome == TF__OUTCOME__SKIPPED && original->late_skip))
        return NULL;
    for (const RunAttempt *earlier = original->previous;
         earlier && earlier->source == original->source; earlier = earlier->previous)
        if (earlier->task && !earlier->lacked_memory && shortcuts_ends_alike(test, earlier))
            original = earlier;
    return original;
}

uint32_t shortcuts_in_doubt(const RunAttempt *original)
{
    /* A skip for too few GPUs or too little memory says so, and the scheduler answers it. */
    return original->shortcuts &
           (fails(original) ? TF__SHORTCUT__SPLIT | SHORTCUTS_OF_PROCESS | SHORTCUTS_OF_GPUS
                            : TF__SHORTCUT__SPLIT);
}

bool shortcuts_expected(const RunTest *test)
{
    return test->fails && test->known;
}

bool shortcuts_unconfirmed(const RunTest *test)
{
    const RunAttempt *original = shortcuts_original(test);
    uint32_t doubted = original && !shortcuts_expected(test) ? shortcuts_in_doubt(original) : 0;
    for (const RunAttempt *trial = test->trials ? test->trials->last : NULL; doubted && trial;
         trial = trial->previous)
        if (kind_of(trial) == kind_of(test->decisive) && !(trial->shortcuts & doubted))
            return false;
    return doubted != 0;
}
