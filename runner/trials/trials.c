#include "runner/trials/trials.h"

#include "runner/trials/round.h"
#include "runner/trials/tuning.h"

typedef struct {
    Inquiry *inquiry;  /* NULL unless the suite is between two reviews. */
    GPtrArray *trials; /* Of its last review. */
    uint32_t futile;   /* Reviews since the last result. */
} SuiteTrials;

struct Trials {
    const Run *run;
    void (*record)(const Tf__Record *record, void *data);
    void *data;
    Budget *budget;
    SuiteTrials *of;
    uint32_t n_blames;
};

Trials *trials_new(const Run *run, void (*record)(const Tf__Record *record, void *data), void *data)
{
    Trials *trials = g_new(Trials, 1);
    *trials = (Trials){run, record, data, budget_new(run), g_new0(SuiteTrials, run->n_suites), 0};
    return trials;
}

static void end_inquiry(SuiteTrials *suite)
{
    g_clear_pointer(&suite->inquiry, inquiry_free);
    g_clear_pointer(&suite->trials, g_ptr_array_unref);
}

void trials_free(Trials *trials)
{
    for (uint32_t i = 0; i < trials->run->n_suites; i++)
        end_inquiry(&trials->of[i]);
    budget_free(trials->budget);
    g_free(trials->of);
    g_free(trials);
}

void trials_note_task(Trials *trials, const RunTask *task)
{
    budget_note_task(trials->budget, task);
}

void trials_note_reopened(Trials *trials, uint32_t suite)
{
    end_inquiry(&trials->of[suite]);
}

static void record_blame(Trials *trials, uint32_t suite, const Doubt *doubt, DoubtStep step)
{
    Tf__Blame blame = TF__BLAME__INIT;
    blame.suite = suite;
    blame.test = doubt->index;
    blame.task = step.counted->task->id;
    blame.shortcut = step.blamed;
    g_autoptr(GArray) culprits = NULL;
    if (step.blamed == TF__SHORTCUT__CASCADE) {
        culprits = inquiry_culprits(trials->of[suite].inquiry, doubt);
        blame.culprits = (uint32_t *)culprits->data;
        blame.n_culprits = culprits->len;
    }
    trials->record(RECORD(BLAME, blame, &blame), trials->data);
    trials->n_blames++;
}

/* Returns whether it blamed a shortcut for a cause that had none, which may settle other tests. */
static bool blame_shortcuts(Trials *trials, uint32_t suite)
{
    const Inquiry *inquiry = trials->of[suite].inquiry;
    bool learnt = false;
    for (guint i = 0; i < inquiry->doubts->len; i++) {
        const Doubt *doubt = inquiry_doubt(inquiry, i);
        DoubtStep step = doubt_next_step(doubt);
        if (!step.blamed)
            continue;
        record_blame(trials, suite, doubt, step);
        budget_note_blame(trials->budget, doubt->cause->name);
        learnt |= !doubt->cause->blamed;
        doubt->cause->blamed = step.blamed;
        doubt->cause->n_blamed++;
    }
    return learnt;
}

const GPtrArray *trials_review(Trials *trials, uint32_t index, int64_t left_ms, uint32_t slots)
{
    SuiteTrials *suite = &trials->of[index];
    if (!suite->inquiry && !(suite->inquiry = inquiry_new(&trials->run->suites[index])))
        return NULL;
    budget_begin_review(trials->budget, index, left_ms, slots);
    if (blame_shortcuts(trials, index))
        blame_shortcuts(trials, index);

    g_clear_pointer(&suite->trials, g_ptr_array_unref);
    if (suite->futile++ < MOST_FUTILE_REVIEWS)
        suite->trials = round_plan(suite->inquiry, trials->budget);
    if (!suite->trials || !suite->trials->len)
        end_inquiry(suite);
    return suite->trials;
}

uint32_t trials_count_blames(const Trials *trials)
{
    return trials->n_blames;
}

Trial *trials_get(const Trials *trials, uint32_t suite, uint32_t number)
{
    return trials->of[suite].trials->pdata[number - 1];
}

static void record_trial(Trials *trials, uint32_t suite, Trial *trial, Tf__Attempt attempt)
{
    if (!g_hash_table_remove(trial->subjects, GUINT_TO_POINTER(attempt.test)))
        return;
    /* To the worker, the failing tests that a trial leaves out are a split. Nor does it know the
     * rank's other GPUs. A control stands for the shortcuts that it was offered, whether or not it
     * could take them; but it shows no cascade if the earlier failures did not fail in it. */
    uint32_t seen = attempt.shortcuts;
    attempt.shortcuts = trial->shortcuts & (seen | ~TF__SHORTCUT__CASCADE);
    if (trial->purpose != TF__PURPOSE__CONTROL)
        attempt.shortcuts = (trial->shortcuts & SHORTCUTS_OF_GPUS) |
                            (trial->shortcuts & seen & TF__SHORTCUT__SPLIT) |
                            (seen & (SHORTCUTS_OF_PROCESS | TF__SHORTCUT__CASCADE));
    /* What lacked memory on a shared GPU shows nothing of the other shortcuts. */
    if (attempt.lacked_memory)
        attempt.outcome = TF__OUTCOME__NOT_RUN;
    attempt.suite = suite;
    trials->of[suite].futile = 0;
    trials->record(RECORD(TRIAL, trial, &attempt), trials->data);
}

void trials_take_result(Trials *trials, uint32_t suite, Trial *trial, const Tf__Result *result)
{
    Tf__Attempt attempt = *result->attempt;
    if (attempt.phase != TF__PHASE__TEST)
        return;
    record_trial(trials, suite, trial, attempt);
    attempt.duration_us = 0;
    for (uint32_t i = 0; result->covers && i < result->covers->count; i++) {
        attempt.test = result->covers->first + i;
        record_trial(trials, suite, trial, attempt);
    }
}
