#include "runner/trials/budget.h"

#include "runner/trials/tuning.h"

typedef struct {
    int64_t spent_us, expected_us; /* Slot time, with the slots that it kept idle. */
    int64_t length_us;             /* How long its trials have lasted. */
} SuiteAccount;

struct Budget {
    const Run *run;
    int64_t work_us;    /* The slot time of the tasks that are no trials. */
    int64_t charged_us; /* The sum of the accounts. */
    uint32_t most_gpus; /* Of one rank. */
    uint32_t gpu_slots; /* The most that a GPU has, and at least one. */
    SuiteAccount *accounts;
    GHashTable *suites_tried; /* From a cause to the number of suites in which it was tried. */
    GHashTable *blamed;       /* The causes for which a shortcut was blamed. */

    /* Of the review. */
    SuiteAccount *account;
    int64_t left_us;
    uint32_t slots;
};

Budget *budget_new(const Run *run)
{
    Budget *budget = g_new(Budget, 1);
    *budget = (Budget){
        .run = run,
        .gpu_slots = 1,
        .accounts = g_new0(SuiteAccount, run->n_suites),
        .suites_tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .blamed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    const Tf__Session *session = run->sessions->pdata[run->sessions->len - 1];
    for (size_t i = 0; i < session->n_ranks; i++) {
        uint32_t gpus = (uint32_t)session->ranks[i]->n_gpus;
        budget->most_gpus = MAX(budget->most_gpus, gpus);
        budget->gpu_slots = MAX(budget->gpu_slots, gpus ? session->ranks[i]->slots / gpus : 0);
    }
    for (guint i = 0; i < run->tasks->len; i++)
        budget_note_task(budget, run->tasks->pdata[i]);
    return budget;
}

void budget_free(Budget *budget)
{
    g_hash_table_unref(budget->suites_tried);
    g_hash_table_unref(budget->blamed);
    g_free(budget->accounts);
    g_free(budget);
}

static int64_t count_slots(const Budget *budget, uint32_t gpus, bool alone)
{
    return MAX((int64_t)gpus * (alone ? budget->gpu_slots : 1), 1);
}

void budget_note_task(Budget *budget, const RunTask *task)
{
    int64_t length_us = task->ended_at_us - task->started_at_us;
    int64_t us =
        length_us * count_slots(budget, g_strv_length((char **)task->gpus), !task->shares_gpu);
    if (task->purpose == TF__PURPOSE__WORK) {
        budget->work_us += us;
    } else {
        budget->accounts[task->suite].spent_us += us;
        budget->accounts[task->suite].length_us += length_us;
        budget->charged_us += us;
    }
}

static void release(Budget *budget, int64_t *us)
{
    budget->charged_us -= *us;
    *us = 0;
}

void budget_begin_review(Budget *budget, uint32_t suite, int64_t left_ms, uint32_t slots)
{
    budget->account = &budget->accounts[suite];
    budget->left_us = 1000 * MAX(left_ms, 0);
    budget->slots = slots;
    release(budget, &budget->account->expected_us);
}

static uint32_t count_suites(const Budget *budget, const char *cause)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(budget->suites_tried, cause));
}

static double run_work_us(const Budget *budget)
{
    return (double)(budget->work_us + budget->left_us * budget->slots);
}

static double allowance_us(const Budget *budget)
{
    return MAX(TRIAL_SHARE * run_work_us(budget), (double)LEAST_TRIAL_US * budget->gpu_slots);
}

bool budget_allows(const Budget *budget, const char *cause, bool tried_here)
{
    if (g_hash_table_contains(budget->blamed, cause))
        return true;
    bool common = !tried_here && count_suites(budget, cause) >= COMMON_SUITES;
    double allowed_us = common ? COMMON_SHARE * run_work_us(budget) : allowance_us(budget);
    return (double)budget->charged_us < allowed_us &&
           budget->account->length_us < budget_longest_us(budget);
}

bool budget_allows_control(const Budget *budget, const char *cause)
{
    return (double)budget->charged_us < CONTROL_ROOM * allowance_us(budget) ||
           g_hash_table_contains(budget->blamed, cause);
}

void budget_note_cause(Budget *budget, const char *cause)
{
    g_hash_table_insert(budget->suites_tried, g_strdup(cause),
                        GUINT_TO_POINTER(count_suites(budget, cause) + 1));
}

void budget_note_trial(Budget *budget, int64_t expected_us, SchedTrial needs)
{
    expected_us *=
        count_slots(budget, needs.all_gpus ? budget->most_gpus : needs.gpus, needs.alone);
    budget->account->expected_us += expected_us;
    budget->charged_us += expected_us;
}

void budget_note_blame(Budget *budget, const char *cause)
{
    g_hash_table_add(budget->blamed, g_strdup(cause));
    release(budget, &budget->account->spent_us);
    budget->account->length_us = 0;
}

int64_t budget_longest_us(const Budget *budget)
{
    double length_us = (double)(budget->run->elapsed_us + budget->left_us);
    return MAX((int64_t)(LONGEST_SHARE * length_us), LEAST_LONGEST_US);
}
