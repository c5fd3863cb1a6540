#include "runner/sched/suites/suites.h"

#include <string.h>

enum { FLAG_FINAL = 1, FLAG_ALONE = 2, FLAG_SUSPECT = 4 };

typedef struct {
    SuiteStanding is;
    bool passed;         /* As its review said. */
    uint8_t *flags;      /* For each test. */
    uint8_t *gpus_up_to; /* As in SchedList. */
    uint32_t blockers;
    GSList *followers; /* The suites that wait for this one, once for each time that they say so. */
} SuiteRow;

struct SuiteTable {
    SuiteRow *rows;
    SuiteTotals totals;
    GQueue unblocked; /* A queue instead of recursion, as a chain can be as long as the run. */
    GQueue to_review;
};

static void follow(SuiteTable *suites, SuiteRow *row, const uint32_t *others, uint32_t n_others)
{
    for (uint32_t i = 0; i < n_others; i++) {
        SuiteRow *other = &suites->rows[others[i]];
        other->followers = g_slist_prepend(other->followers, row);
        other->is.has_followers = true;
        row->blockers++;
    }
}

SuiteTable *suites_new(const SchedSuite *specs, uint32_t n_suites)
{
    SuiteTable *suites = g_new0(SuiteTable, 1);
    suites->rows = g_new0(SuiteRow, n_suites);
    suites->totals.suites = suites->totals.unlisted = n_suites;
    for (uint32_t i = n_suites; i-- > 0;) {
        suites->rows[i].is.spec = &specs[i];
        follow(suites, &suites->rows[i], specs[i].after, specs[i].n_after);
        follow(suites, &suites->rows[i], specs[i].prerequisites, specs[i].n_prerequisites);
    }
    return suites;
}

void suites_free(SuiteTable *suites)
{
    for (uint32_t i = 0; i < suites->totals.suites; i++) {
        g_slist_free(suites->rows[i].followers);
        g_free(suites->rows[i].flags);
        g_free(suites->rows[i].gpus_up_to);
    }
    g_queue_clear(&suites->unblocked);
    g_queue_clear(&suites->to_review);
    g_free(suites->rows);
    g_free(suites);
}

const SuiteStanding *suites_get(const SuiteTable *suites, uint32_t suite)
{
    return &suites->rows[suite].is;
}

SuiteTotals suites_totals(const SuiteTable *suites)
{
    return suites->totals;
}

bool suites_test_is_final(const SuiteTable *suites, uint32_t suite, uint32_t test)
{
    return suites->rows[suite].flags[test] & FLAG_FINAL;
}

bool suites_test_is_alone(const SuiteTable *suites, uint32_t suite, uint32_t test)
{
    return suites->rows[suite].flags[test] & FLAG_ALONE;
}

bool suites_test_is_suspect(const SuiteTable *suites, uint32_t suite, uint32_t test)
{
    return suites->rows[suite].flags[test] & FLAG_SUSPECT;
}

uint32_t suites_test_gpus_up_to(const SuiteTable *suites, uint32_t suite, uint32_t test)
{
    return suites->rows[suite].gpus_up_to ? suites->rows[suite].gpus_up_to[test] : 0;
}

bool suites_prerequisites_passed(const SuiteTable *suites, uint32_t suite)
{
    const SchedSuite *spec = suites->rows[suite].is.spec;
    for (uint32_t i = 0; i < spec->n_prerequisites; i++) {
        if (!suites->rows[spec->prerequisites[i]].passed)
            return false;
    }
    return true;
}

void suites_submit(SuiteTable *suites, uint32_t suite)
{
    if (!suites->rows[suite].blockers)
        g_queue_push_tail(&suites->unblocked, &suites->rows[suite]);
}

bool suites_open_next(SuiteTable *suites, uint32_t *suite)
{
    for (SuiteRow *row; (row = g_queue_pop_head(&suites->unblocked));) {
        if (row->is.stage == STAGE_BLOCKED) {
            row->is.stage = STAGE_OPEN;
            *suite = (uint32_t)(row - suites->rows);
            return true;
        }
    }
    return false;
}

void suites_set_list(SuiteTable *suites, uint32_t suite, const SchedList *list)
{
    SuiteRow *row = &suites->rows[suite];
    row->is.listed = true;
    row->is.count = list->count;
    row->flags = g_new0(uint8_t, list->count);
    for (uint32_t i = 0; i < list->n_alone; i++) {
        if (list->alone[i] < list->count)
            row->flags[list->alone[i]] |= FLAG_ALONE;
    }
    for (uint32_t i = 0; i < list->n_suspects; i++)
        row->flags[list->suspects[i]] |= FLAG_SUSPECT;
    if (list->gpus_up_to && list->count)
        row->gpus_up_to = memcpy(g_malloc(list->count), list->gpus_up_to, list->count);
    suites->totals.tests_listed += list->count;
    suites->totals.unlisted -= row->is.stage < STAGE_SETTLED;
}

void suites_set_final(SuiteTable *suites, uint32_t suite, uint32_t test)
{
    SuiteRow *row = &suites->rows[suite];
    row->flags[test] |= FLAG_FINAL;
    row->is.n_final++;
    suites->totals.tests_final++;
}

static void settle(SuiteTable *suites, SuiteRow *row)
{
    if (row->is.stage >= STAGE_SETTLED)
        return;
    row->is.stage = STAGE_SETTLED;
    suites->totals.settled++;
    suites->totals.unlisted -= !row->is.listed;
}

void suites_give_up(SuiteTable *suites, uint32_t suite, const char *reason, SchedStep *step)
{
    SuiteRow *row = &suites->rows[suite];
    if (!row->is.listed && reason)
        step_abandon(step, suite, (Range){0, 0}, reason);
    for (uint32_t test = 0; test < row->is.count; test++) {
        Range range = {test, 0};
        for (; test < row->is.count && !(row->flags[test] & FLAG_FINAL); test++, range.count++)
            suites_set_final(suites, suite, test);
        if (range.count)
            step_abandon(step, suite, range, reason);
    }
    row->is.given_up = true;
    settle(suites, row);
}

void suites_advance(SuiteTable *suites, uint32_t suite, bool has_tasks)
{
    SuiteRow *row = &suites->rows[suite];
    if (row->is.listed && row->is.n_final == row->is.count)
        settle(suites, row);
    /* A probe may load a suite that has closed, and collect tests that no other load had. */
    if (row->is.stage == STAGE_CLOSED && has_tasks)
        row->is.stage = STAGE_SETTLED;
    if (row->is.stage != STAGE_SETTLED || has_tasks || row->is.trials)
        return;
    row->is.stage = STAGE_REVIEW;
    suites->totals.in_review++;
    g_queue_push_tail(&suites->to_review, row);
}

bool suites_next_review(SuiteTable *suites, uint32_t *suite)
{
    const SuiteRow *row = g_queue_pop_head(&suites->to_review);
    if (row)
        *suite = (uint32_t)(row - suites->rows);
    return row != NULL;
}

void suites_close(SuiteTable *suites, uint32_t suite, bool passed)
{
    SuiteRow *row = &suites->rows[suite];
    row->is.stage = STAGE_CLOSED;
    row->passed = passed;
    suites->totals.in_review--;
    for (GSList *link = row->followers; link; link = link->next) {
        SuiteRow *follower = link->data;
        if (--follower->blockers == 0)
            g_queue_push_tail(&suites->unblocked, follower);
    }
    g_clear_pointer(&row->followers, g_slist_free);
}

void suites_reopen(SuiteTable *suites, uint32_t suite)
{
    SuiteRow *row = &suites->rows[suite];
    SuiteTotals *totals = &suites->totals;
    totals->in_review--;
    totals->settled--;
    totals->unlisted++;
    totals->tests_listed -= row->is.count;
    totals->tests_final -= row->is.n_final;
    g_clear_pointer(&row->flags, g_free);
    g_clear_pointer(&row->gpus_up_to, g_free);
    row->is = (SuiteStanding){
        .spec = row->is.spec, .stage = STAGE_BLOCKED, .has_followers = row->is.has_followers};
}

void suites_await_trials(SuiteTable *suites, uint32_t suite, uint32_t count)
{
    suites->rows[suite].is.stage = STAGE_SETTLED;
    suites->rows[suite].is.trials = count;
    suites->totals.trials += count;
    suites->totals.in_review--;
}

void suites_end_trial(SuiteTable *suites, uint32_t suite)
{
    suites->rows[suite].is.trials--;
    suites->totals.trials--;
}
