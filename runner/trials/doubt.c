#include "runner/trials/doubt.h"

#include "runner/trials/tuning.h"

enum { SPLIT = TF__SHORTCUT__SPLIT, CASCADE = TF__SHORTCUT__CASCADE };

/* The split comes first, since each control before it must run the earlier tests again. Each
 * one before SHARED_GPU needs an empty GPU. */
static const Tf__Shortcut control_order[] = {
    TF__SHORTCUT__SPLIT,     TF__SHORTCUT__SHARED_GPU, TF__SHORTCUT__TEMPLATE,
    TF__SHORTCUT__FRAMEWORK, TF__SHORTCUT__FEWER_GPUS, TF__SHORTCUT__CASCADE,
};

static const RunAttempt *last_trial(const Doubt *doubt)
{
    return doubt->test->trials ? doubt->test->trials->last : NULL;
}

/* A countercheck only says whether a blame holds. The search for that blame does not see it. */
static const RunAttempt *unless_countercheck(const RunAttempt *trial)
{
    return trial && trial->task->purpose == TF__PURPOSE__COUNTERCHECK ? trial->previous : trial;
}

static const RunAttempt *find_countercheck(const Doubt *doubt)
{
    const RunAttempt *trial = last_trial(doubt);
    while (trial && trial->task->purpose != TF__PURPOSE__COUNTERCHECK)
        trial = trial->previous;
    return trial;
}

static bool ends_otherwise(const Doubt *doubt, const RunAttempt *trial)
{
    return trial->outcome != TF__OUTCOME__NOT_RUN && !shortcuts_ends_alike(doubt->test, trial);
}

/* A test that had every earlier test before it is first tried without them, which is cheaper. If it
 * then skips or fails in a new way, that may be for want of them. */
static bool may_lack_others(const Doubt *doubt, const RunAttempt *trial)
{
    return (trial->shortcuts & ~doubt->original->shortcuts & SPLIT) &&
           !outcome_clears_failure(trial->outcome, trial->strict);
}

/* Returns the trial whose outcome would count, or NULL. */
static const RunAttempt *find_challenger(const Doubt *doubt)
{
    for (const RunAttempt *trial = last_trial(doubt); trial; trial = trial->previous)
        if ((trial->task->purpose == TF__PURPOSE__PLAIN ||
             trial->task->purpose == TF__PURPOSE__CLEAN) &&
            ends_otherwise(doubt, trial) && !may_lack_others(doubt, trial))
            return trial;
    return NULL;
}

/* Whether a trial that did not take the shortcut ended as the test does. */
static bool ended_alike_without(const Doubt *doubt, uint32_t shortcut)
{
    for (const RunAttempt *trial = last_trial(doubt); trial; trial = trial->previous)
        if (!(trial->shortcuts & shortcut) && shortcuts_ends_alike(doubt->test, trial))
            return true;
    return false;
}

uint32_t doubt_count_trials(const Doubt *doubt, Tf__Purpose purpose)
{
    uint32_t count = 0;
    for (const RunAttempt *trial = last_trial(doubt); trial; trial = trial->previous)
        count += trial->task->purpose == purpose;
    return count;
}

/* Returns the first shortcut of the set in the order of the controls, if there is one. */
static Tf__Shortcut first_of(uint32_t set)
{
    for (size_t i = 0; i < G_N_ELEMENTS(control_order); i++)
        if (set & control_order[i])
            return control_order[i];
    return TF__SHORTCUT__NO_SHORTCUT;
}

/* An earlier test that passes may spoil this one, as it would under the project's own runner. So a
 * trial that lacked the earlier tests does not count until it has been repeated with them. */
static DoubtStep blame(const Doubt *doubt, Tf__Shortcut shortcut, const RunAttempt *challenger)
{
    const RunAttempt *counted =
        challenger->shortcuts & SPLIT ? find_countercheck(doubt) : challenger;
    if (!counted)
        return (DoubtStep){.purpose = TF__PURPOSE__COUNTERCHECK,
                           .shortcuts = challenger->shortcuts & ~(SPLIT | CASCADE)};
    if (!ends_otherwise(doubt, counted))
        return (DoubtStep){0};
    return (DoubtStep){.blamed = shortcut, .counted = counted};
}

/* Returns the shortcuts that the trial has acquitted if it ended otherwise. Only a control has had
 * the same failures before it as the test had. */
static uint32_t tested_by(const RunAttempt *trial)
{
    return trial->shortcuts & ~(trial->task->purpose == TF__PURPOSE__CONTROL ? 0 : CASCADE);
}

static DoubtStep next_control(const Doubt *doubt, const RunAttempt *challenger)
{
    uint32_t taken = doubt->original->shortcuts;
    /* A control has shown this for another test of the same cause. */
    if (taken & ~tested_by(challenger) & doubt->cause->blamed & ~TF__SHORTCUT__REORDERED)
        return blame(doubt, doubt->cause->blamed, challenger);

    const RunAttempt *last = unless_countercheck(last_trial(doubt));
    if (last->outcome == TF__OUTCOME__NOT_RUN)
        return (DoubtStep){0};
    bool is_control = last->task->purpose == TF__PURPOSE__CONTROL;
    const RunAttempt *before = unless_countercheck(last->previous);
    Tf__Shortcut added = first_of(tested_by(last) & ~(before ? tested_by(before) : 0));
    /* The control for a cascade adds nothing if the culprits pass in it. Should they spoil the test
     * all the same, they do so under its own runner too. */
    bool is_spent = is_control && !added;
    if (!ends_otherwise(doubt, last))
        return is_spent ? (DoubtStep){0} : blame(doubt, added, challenger);
    Tf__Shortcut next = first_of(is_spent ? 0 : taken & ~tested_by(last));
    if (next)
        return (DoubtStep){.purpose = TF__PURPOSE__CONTROL, .shortcuts = tested_by(last) | next};
    /* No control repeats the jumps of a process, so these get the benefit of the doubt, unless the
     * test also failed in a retry. */
    if (taken & TF__SHORTCUT__REORDERED && !(challenger->shortcuts & SPLIT) &&
        doubt->original == doubt->test->decisive)
        return blame(doubt, TF__SHORTCUT__REORDERED, challenger);
    /* Nor does one repeat what the other tasks of a GPU were doing. */
    if (doubt->original->had_neighbours && !(challenger->shortcuts & TF__SHORTCUT__SHARED_GPU) &&
        outcome_clears_failure(challenger->outcome, challenger->strict))
        return blame(doubt, TF__SHORTCUT__SHARED_GPU, challenger);
    return (DoubtStep){0};
}

bool doubt_runs_backwards(Tf__Purpose purpose, uint32_t shortcuts)
{
    return purpose == TF__PURPOSE__CLEAN || (purpose == TF__PURPOSE__PLAIN && shortcuts & SPLIT);
}

DoubtStep doubt_clean_step(const Doubt *doubt)
{
    uint32_t taken = doubt->original->shortcuts;
    /* Where the cause is known to be a cascade, each culprit may spoil one more trial. */
    uint32_t most =
        doubt->cause->blamed == TF__SHORTCUT__CASCADE ? MOST_CULPRITS : MOST_CLEAN_TRIALS;
    const RunAttempt *last = last_trial(doubt);
    if (doubt->cause->seen_clean && !doubt->cause->blamed && last &&
        doubt_runs_backwards(last->task->purpose, last->shortcuts))
        return (DoubtStep){0};
    if (!doubt->test->fails || !(taken & CASCADE) || ended_alike_without(doubt, CASCADE) ||
        doubt_count_trials(doubt, TF__PURPOSE__CLEAN) >= most)
        return (DoubtStep){0};
    return (DoubtStep){.purpose = TF__PURPOSE__CLEAN,
                       .shortcuts = SPLIT | (taken & ~(SHORTCUTS_OF_ORDER | CASCADE))};
}

DoubtStep doubt_next_step(const Doubt *doubt)
{
    if (run_test_blames(doubt->test) || shortcuts_expected(doubt->test))
        return (DoubtStep){0};
    const RunAttempt *challenger = find_challenger(doubt), *last = last_trial(doubt);
    if (challenger)
        return next_control(doubt, challenger);

    uint32_t taken = doubt->original->shortcuts & ~TF__SHORTCUT__REORDERED;
    uint32_t doubted = shortcuts_in_doubt(doubt->original) & ~(doubt->stays_split ? SPLIT : 0);
    uint32_t n_plain = doubt_count_trials(doubt, TF__PURPOSE__PLAIN);
    if (!doubt->test->fails) {
        bool wanted = doubted && !n_plain && (!doubt->cause->seen_unsplit || doubt->cause->blamed);
        return (DoubtStep){.purpose = wanted ? TF__PURPOSE__PLAIN : TF__PURPOSE__WORK,
                           .shortcuts = taken & ~(SPLIT | CASCADE)};
    }
    if (doubted && !n_plain)
        return (DoubtStep){.purpose = TF__PURPOSE__PLAIN, .shortcuts = doubted & SPLIT ? 0 : SPLIT};
    if (last && ends_otherwise(doubt, last) && !doubt->stays_split && n_plain < 2)
        return (DoubtStep){.purpose = TF__PURPOSE__PLAIN};
    return doubt_clean_step(doubt);
}

bool doubt_is_no_victim(const Doubt *doubt)
{
    return doubt->original->shortcuts & CASCADE && ended_alike_without(doubt, CASCADE);
}

bool doubt_may_be_culprit(const Doubt *doubt, const DoubtCause *cause)
{
    if (!doubt->test->fails || run_test_blames(doubt->test) || find_challenger(doubt))
        return false;
    /* One that failed in the same way is a victim too, unless it also fails in a clean process. */
    return doubt->cause != cause || !(doubt->original->shortcuts & CASCADE) ||
           ended_alike_without(doubt, CASCADE);
}
