/* choose.c - whether a free slot starts a waiting batch, joins a running one, or stays idle. */
#include "runner/sched/state.h"

/* A slot joins if it would then run tests for at least this many times its load. */
static const double LEAST_GAIN = 0.5;

/* A batch that would end after the rest of the run is joined before new suites start. But a suite
 * that may hold a test of this share of the run's remaining time starts first. */
static const double URGENT_SHARE = 0.15;

/* Without timings, a batch's further loads may cost this many times the test time seen so far. One
 * slow first test does not set the whole cluster loading. */
static const double MOST_STAKE = 4;

/* Each line that cannot be placed costs a look at every rank, and there may be hundreds. */
enum { MOST_BLOCKED = 16 };

typedef struct {
    Sched *sched;
    GArray *outlooks; /* Of the batches that are worth joining. */
    double left_us;   /* Until the run ends, if all slots stay busy. */
    GQueue blocked;   /* Lines that were set aside. */
} Choice;

static bool may_be_split(const Batch *batch)
{
    const Suite *suite = batch->suite;
    return !suite->spec->no_split && !suite->spec->process_per_test && !suite->unsplit &&
           !suite->futile && !suite->load.fails && !batch->place;
}

static bool is_worth_joining(const Outlook *outlook)
{
    const Suite *suite = outlook->batch->suite;
    if (!outlook->tasks || !outlook->waiting || !may_be_split(outlook->batch))
        return false;
    if (suite->listed && !suite->timed &&
        outlook->tasks * outlook->load_us > MOST_STAKE * outlook->seen_us)
        return false;
    return outlook->spare_us / (outlook->tasks + 1) >= LEAST_GAIN * outlook->load_us;
}

static double time_to_end_us(const Outlook *outlook)
{
    return (outlook->waiting_us + outlook->begun_us) / outlook->tasks + outlook->risk_us;
}

/* Returns the work that the batch has left. */
static double consider(Choice *choice, Batch *batch)
{
    Outlook outlook = estimate_outlook(choice->sched, batch, choice->sched->now_ms);
    if (is_worth_joining(&outlook))
        g_array_append_val(choice->outlooks, outlook);
    return outlook.waiting_us + outlook.begun_us;
}

static void survey(Choice *choice)
{
    Sched *sched = choice->sched;
    double work_us = estimate_not_begun_us(sched);
    for (GList *link = sched->joinable.head; link; link = link->next)
        work_us += consider(choice, link->data);
    choice->left_us = work_us / cluster_slots(sched->cluster);
}

/* The batch that would end last. */
static Outlook *neediest(const Choice *choice)
{
    Outlook *best = NULL;
    for (uint32_t i = 0; i < choice->outlooks->len; i++) {
        Outlook *outlook = &g_array_index(choice->outlooks, Outlook, i);
        if (!best || time_to_end_us(outlook) > time_to_end_us(best))
            best = outlook;
    }
    return best;
}

static void join(Choice *choice, Outlook *outlook)
{
    Batch *batch = outlook->batch;
    g_array_remove_index_fast(choice->outlooks, outlook - (Outlook *)choice->outlooks->data);
    if (sched_task_start(choice->sched, batch))
        consider(choice, batch);
}

static void start(Choice *choice, Batch *batch)
{
    WaitQueue *line = batch->line;
    if (sched_task_start(choice->sched, batch)) {
        if (batch->joinable.data)
            consider(choice, batch);
        return;
    }
    /* A line that has a task needs no hold: it is first to ask for that task's place. */
    if (!line->n_tasks)
        cluster_hold(choice->sched->cluster, &line->demand);
    line_set_aside(line);
    g_queue_push_head(&choice->blocked, line);
}

static bool is_urgent(const Choice *choice, const Batch *waiting)
{
    double longest_us = estimate_longest_us(choice->sched, waiting->suite);
    return waiting->tier < TIER_ORDINARY || longest_us > URGENT_SHARE * choice->left_us;
}

static bool choose_one(Choice *choice)
{
    Batch *waiting = lines_first(choice->sched);
    Outlook *running = neediest(choice);
    bool pressing = running && time_to_end_us(running) > choice->left_us;
    if (waiting && (!pressing || is_urgent(choice, waiting)))
        start(choice, waiting);
    else if (running)
        join(choice, running);
    return waiting || running;
}

void choose_tasks(Sched *sched, bool thorough)
{
    if (!cluster_free_slots(sched->cluster))
        return;
    g_autoptr(GArray) outlooks = g_array_new(false, false, sizeof(Outlook));
    Choice choice = {.sched = sched, .outlooks = outlooks};
    survey(&choice);
    while (cluster_free_slots(sched->cluster) &&
           (thorough || choice.blocked.length < MOST_BLOCKED) && choose_one(&choice))
        continue;

    cluster_drop_holds(sched->cluster);
    for (WaitQueue *line; (line = g_queue_pop_head(&choice.blocked));)
        line_put_back(sched, line);
}
