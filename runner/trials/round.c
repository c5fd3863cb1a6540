#include "runner/trials/round.h"

#include "runner/trials/order.h"
#include "runner/trials/tuning.h"

/* A trial, while it is being given its subjects. */
typedef struct {
    Trial *trial;
    TrialOrder *order;
    int64_t load_us;
} Draft;

typedef struct {
    Inquiry *inquiry;
    Budget *budget;
    GArray *drafts;
    int64_t chosen_us; /* The time of the subjects that the budget pays for. */
} Round;

static void trial_free(Trial *trial)
{
    g_array_unref(trial->ranges);
    g_hash_table_unref(trial->subjects);
    g_free(trial);
}

static SchedTrial needs_of(const Doubt *doubt, DoubtStep step)
{
    if (doubt->original->shortcuts & ~step.shortcuts & TF__SHORTCUT__FEWER_GPUS)
        return (SchedTrial){.all_gpus = true};
    return (SchedTrial){.gpus = g_strv_length((char **)doubt->original->task->gpus)};
}

static Draft *draft_for(Round *round, const Doubt *doubt, DoubtStep step)
{
    const RunSuite *suite = round->inquiry->suite;
    SchedTrial needs = needs_of(doubt, step);
    for (guint i = 0; i < round->drafts->len && !suite->spec->process_per_test; i++) {
        Draft *draft = &g_array_index(round->drafts, Draft, i);
        const Trial *trial = draft->trial;
        /* Where a shortcut failed thousands of tests, their trials are worth splitting. */
        bool is_full = step.shortcuts & TF__SHORTCUT__SPLIT &&
                       order_us(draft->order) > budget_longest_us(round->budget);
        if (!is_full && trial->purpose == step.purpose && trial->shortcuts == step.shortcuts &&
            trial->needs.gpus == needs.gpus && trial->needs.all_gpus == needs.all_gpus)
            return draft;
    }
    Draft draft = {g_new(Trial, 1), order_new(suite), doubt->original->task->load_us};
    *draft.trial = (Trial){step.purpose, step.shortcuts, needs, NULL, g_hash_table_new(NULL, NULL)};
    g_array_append_val(round->drafts, draft);
    return &g_array_index(round->drafts, Draft, round->drafts->len - 1);
}

/* Whether the test has ended otherwise in a trial, which would be wasted without this step. */
static bool leads_to_blame(DoubtStep step)
{
    return step.purpose == TF__PURPOSE__CONTROL || step.purpose == TF__PURPOSE__COUNTERCHECK;
}

/* Returns the draft that got the test, or NULL if the tests before it would take too long. */
static Draft *add_subject(Round *round, const Doubt *doubt, DoubtStep step)
{
    Draft *draft = draft_for(round, doubt, step);
    int64_t most_us = budget_longest_us(round->budget) / (doubt->test->fails ? 1 : 2);
    if (leads_to_blame(step) || doubt->cause->blamed)
        most_us = INT64_MAX;
    if (!(step.shortcuts & TF__SHORTCUT__SPLIT) && !round->inquiry->suite->spec->process_per_test &&
        !order_add_earlier(draft->order, doubt->index, most_us))
        return NULL;

    order_add(draft->order, doubt->index);
    g_hash_table_add(draft->trial->subjects, GUINT_TO_POINTER(doubt->index));
    if (!doubt->cause->tried)
        budget_note_cause(round->budget, doubt->cause->name);
    doubt->cause->tried = true;
    return draft;
}

static void add_controls(Round *round)
{
    for (guint i = 0; i < round->inquiry->doubts->len; i++) {
        const Doubt *doubt = inquiry_doubt(round->inquiry, i);
        DoubtStep step = doubt_next_step(doubt);
        bool is_affordable = step.purpose == TF__PURPOSE__COUNTERCHECK ||
                             budget_allows_control(round->budget, doubt->cause->name);
        if (!leads_to_blame(step) || !is_affordable)
            continue;
        const Draft *draft = add_subject(round, doubt, step);
        if (!(step.shortcuts & TF__SHORTCUT__CASCADE))
            continue;
        g_autoptr(GArray) culprits = inquiry_culprits(round->inquiry, doubt);
        for (guint j = 0; j < culprits->len; j++)
            order_add_culprit(draft->order, g_array_index(culprits, uint32_t, j));
    }
}

/* Counts for each cause the tests that have had such a trial, and kept their outcome. */
static void count_taken(const Inquiry *inquiry, Tf__Purpose purpose)
{
    for (guint i = 0; i < inquiry->doubts->len; i++)
        inquiry_doubt(inquiry, i)->cause->n_taken = 0;
    for (guint i = 0; i < inquiry->doubts->len; i++) {
        const Doubt *doubt = inquiry_doubt(inquiry, i);
        doubt->cause->n_taken +=
            !run_test_blames(doubt->test) && doubt_count_trials(doubt, purpose);
    }
}

/* Whether the test is among those of its cause that get such a trial. Where a shortcut was to blame
 * for some, all do, unless most of those that were tried have kept their outcome. */
static bool is_chosen(Round *round, const Doubt *doubt, Tf__Purpose purpose)
{
    DoubtCause *cause = doubt->cause;
    Tf__Outcome outcome = doubt->test->outcome;
    bool ends_process = outcome == TF__OUTCOME__CRASHED || outcome == TF__OUTCOME__TIMED_OUT;
    uint32_t enough = (ends_process ? CONFIRMED_CRASHES : CONFIRMED_FAILURES) + cause->n_blamed;
    bool is_new = !doubt_count_trials(doubt, purpose);
    if ((is_new && cause->n_taken >= enough) ||
        !budget_allows(round->budget, cause->name, cause->tried))
        return false;
    if (cause->blamed)
        return true;
    int64_t us = doubt->test->decisive->duration_us;
    if (round->chosen_us > 0 && round->chosen_us + us > budget_longest_us(round->budget))
        return false;
    round->chosen_us += us;
    cause->n_taken += is_new;
    return true;
}

/* The first tests of each cause are chosen, since they have the fewest before them. A load costs
 * more than a few tests, so all go into the plainest process that one of them needs. */
static void add_plain_trials(Round *round)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    uint32_t shared = UINT32_MAX;
    count_taken(round->inquiry, TF__PURPOSE__PLAIN);
    for (guint i = 0; i < round->inquiry->doubts->len; i++) {
        Doubt *doubt = inquiry_doubt(round->inquiry, i);
        DoubtStep step = doubt_next_step(doubt);
        if (step.purpose == TF__PURPOSE__PLAIN && is_chosen(round, doubt, step.purpose)) {
            g_ptr_array_add(chosen, doubt);
            shared &= step.shortcuts;
        }
    }
    for (guint i = 0; i < chosen->len; i++) {
        Doubt *doubt = chosen->pdata[i];
        DoubtStep step = {.purpose = TF__PURPOSE__PLAIN, .shortcuts = shared};
        if (!doubt->stays_split && add_subject(round, doubt, step))
            continue;
        doubt->stays_split = true;
        step = doubt_next_step(doubt);
        if (step.purpose == TF__PURPOSE__PLAIN)
            add_subject(round, doubt, step);
    }
}

/* Victims follow their culprit, so the last tests of each cause are chosen, and run backwards. */
static void add_clean_trials(Round *round)
{
    count_taken(round->inquiry, TF__PURPOSE__CLEAN);
    for (guint i = 0; i < round->inquiry->doubts->len; i++) {
        const Doubt *doubt = inquiry_doubt(round->inquiry, i);
        doubt->cause->seen_clean |= doubt_is_no_victim(doubt);
    }
    for (guint i = round->inquiry->doubts->len; i-- > 0;) {
        const Doubt *doubt = inquiry_doubt(round->inquiry, i);
        DoubtStep step = doubt_next_step(doubt);
        if (step.purpose == TF__PURPOSE__PLAIN) /* It was not chosen for that. */
            step = doubt_clean_step(doubt);
        if (step.purpose == TF__PURPOSE__CLEAN && is_chosen(round, doubt, step.purpose))
            add_subject(round, doubt, step);
    }
}

static GPtrArray *finish_drafts(Round *round)
{
    GPtrArray *trials = g_ptr_array_new_with_free_func((GDestroyNotify)trial_free);
    for (guint i = 0; i < round->drafts->len; i++) {
        const Draft *draft = &g_array_index(round->drafts, Draft, i);
        Trial *trial = draft->trial;
        trial->ranges =
            order_ranges(draft->order, doubt_runs_backwards(trial->purpose, trial->shortcuts));
        trial->needs.alone =
            !(trial->shortcuts & TF__SHORTCUT__SHARED_GPU) || order_has_alone(draft->order);
        if (g_hash_table_size(trial->subjects)) {
            budget_note_trial(round->budget, draft->load_us + order_us(draft->order), trial->needs);
            g_ptr_array_add(trials, trial);
        } else {
            trial_free(trial);
        }
        order_free(draft->order);
    }
    g_array_set_size(round->drafts, 0);
    return trials;
}

GPtrArray *round_plan(Inquiry *inquiry, Budget *budget)
{
    static void (*const stages[])(Round * round) = {add_controls, add_plain_trials,
                                                    add_clean_trials};
    g_autoptr(GArray) drafts = g_array_new(false, false, sizeof(Draft));
    Round round = {inquiry, budget, drafts, 0};
    /* What each stage shows may make the next one needless. */
    for (size_t i = 0;; i++) {
        stages[i](&round);
        GPtrArray *trials = finish_drafts(&round);
        if (trials->len || i + 1 == G_N_ELEMENTS(stages))
            return trials;
        g_ptr_array_unref(trials);
    }
}
