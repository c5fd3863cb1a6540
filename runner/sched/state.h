/* state.h - what the scheduler knows, and what each of its files does with that.
 *
 * A suite runs in rounds. A round sorts the tests that have no final outcome into batches, by what
 * they need and where they failed. A batch waits in a line for its first task, and more may join.
 * Until it has a result, each test of a batch is in exactly one Spans: the batch's `long_tests` or
 * `pool`, or a task's `reserved` or `assigned`. docs/scheduling.md gives the rules and their
 * reasons.
 */
#pragma once

#include "runner/sched/cluster/cluster.h"
#include "runner/sched/dispatch/spans.h"

/* Stands for a suite's load where a test's index is expected. */
#define LOAD_AS_TEST UINT32_MAX

/* A suite is given up after this many. */
enum {
    MOST_CRASHES = 10, /* In a row, on first tries. */
    MOST_FUTILE = 3,   /* Tasks in a row that bring no result. */
};

enum {
    TEST_FINAL = 1,
    TEST_ALONE = 2,
};

/* Kept for the tests of a suite once one of them has to run again. */
typedef struct {
    uint32_t site;     /* Of its latest failure. */
    uint16_t gpus;     /* It skipped for want of this many. */
    uint8_t tries : 7; /* Those that count against its retries. */
    uint8_t fails : 1; /* It has a failure that nothing has cleared. */
} Tries;

typedef enum {
    SUITE_BLOCKED, /* It waits for other suites. */
    SUITE_OPEN,
    SUITE_SETTLED, /* Every test has its final outcome. */
    SUITE_CLOSED,  /* And its processes are gone, so the suites after it may start. */
} SuiteStage;

typedef struct {
    const SchedSuite *spec;
    uint32_t index;
    SuiteStage stage;
    bool failed;
    bool unsplit; /* A further process would be no help, or no good. */
    uint32_t blockers;
    GSList *followers; /* The suites that wait for this one, once for each time that they say so. */

    bool listed;
    uint32_t count, n_final;
    uint32_t round_left; /* Tests of this round that have no result. */
    uint8_t *flags;
    Tries *history;
    GSList *batches;
    uint32_t n_tasks;

    Tries load;           /* Since it last loaded. */
    uint32_t futile;      /* Tasks in a row that brought nothing. */
    uint32_t crashes;     /* In a row. */
    uint32_t crash_site;  /* Of the first of them. */
    bool crashes_spread;  /* Not all of them were there. */
    int64_t task_time_ms; /* Its tasks' ends less their starts; live ones lack their end. */

    Weights weights;
    bool timed;       /* The weights come from an earlier run. */
    bool forecast;    /* It is counted among the suites not begun. */
    uint64_t load_us; /* 0 until it has loaded. */
    double again_us;  /* What the tests took that will run again in the next round. */
} Suite;

/* The batches that wait with the same demand. */
typedef struct {
    Demand demand;
    GSequence *batches;
    GSequenceIter *place; /* Among the lines, while it has batches and is not set aside. */
    uint32_t n_tasks;
} WaitQueue;

/* The order in which waiting batches get slots. */
typedef enum { TIER_TRIAL, TIER_BEGUN, TIER_AWKWARD, TIER_ORDINARY } Tier;

typedef struct {
    Suite *suite;
    WaitQueue *line;
    GSequenceIter *place; /* In its line, while it wants a task. */
    Tier tier;
    uint64_t serial;
    uint32_t trial_site; /* If set, its one test runs to judge this site, and is not recorded. */

    Spans long_tests; /* Longest first. */
    Spans pool;
    uint32_t left; /* Tests without a result. */
    GQueue tasks;
    uint32_t n_loading, n_running;
    GList joinable; /* Its link in Sched.joinable; `data` is NULL while it is not there. */

    /* Its results: all their time, and fading sums of their time and weight. */
    double spent_us, recent_us, recent_weight_us;
    double longest_us;
} Batch;

typedef enum {
    TASK_LOADING,
    TASK_RUNNING,
    TASK_FINISHING, /* It gets no more tests, but may still give some back. */
    TASK_ENDING,    /* It was cancelled, or is known to be dying. */
} SchedTaskStage;

typedef struct {
    uint32_t id;
    Batch *batch;
    WaitQueue *line;
    GList in_batch, in_sched;
    Booking booking;
    SchedTaskStage stage;
    bool loaded;
    bool own_list;    /* It collected other tests than the suite has. */
    bool recalling;   /* A RECALL is not answered yet. */
    bool keeps;       /* It would give nothing back. */
    bool excused;     /* It brought a result, or was told to end without one. */
    int64_t since_ms; /* When its load or its current test began. */

    Spans reserved; /* It will get these next, unless another task does. */
    Spans assigned;
} SchedTask;

/* What the run has shown so far, to forecast the suites that have not begun. */
typedef struct {
    double load_us, loads;
    double test_us, tests, longest_us;
    double listed_tests, listed_size;
    /* Of the suites not begun. */
    double timed_us, untimed_size, untimed_suites;
} Forecast;

typedef struct Health Health;

struct Sched {
    Cluster *cluster;
    Health *health;
    Suite *suites;
    uint32_t n_suites, n_settled, n_unlisted;
    uint32_t tests_listed, tests_final;
    GQueue unblocked; /* Suites that wait no more, and are not open yet. */

    GHashTable *lines;  /* By a text that stands for the demand. */
    GSequence *waiting; /* Lines, in the order of their first batches. */
    GQueue joinable;    /* Batches that have tasks, and more than one test. */
    uint64_t next_serial;

    GHashTable *task_by_id;
    GQueue tasks;
    uint32_t next_task;
    Forecast forecast;

    bool started;
    bool changed; /* A free slot may have something to do. */
    int64_t now_ms;
    GArray *actions;
    uint32_t first_action; /* Of the current step. */
    GPtrArray *scratch;    /* What those actions point to. */
};

/* suite.c: a suite from its first load to its last outcome. */

void suites_link(Sched *sched);
void suites_begin(Sched *sched);
void suites_open_unblocked(Sched *sched);
void suite_clear(Suite *suite);
void suite_set_list(Sched *sched, Suite *suite, const SchedList *list);
Tries *suite_history(Suite *suite, uint32_t test);
void suite_finalize_test(Sched *sched, Suite *suite, uint32_t test, bool fails);
/* Brings rounds, lines and stage up to date. It may free batches that have no task. */
void suite_update(Sched *sched, Suite *suite);
/* Ends it as failed. Without a `reason`, the caller has recorded the end of a suite with no list.
 */
void suite_give_up(Sched *sched, Suite *suite, const char *reason);

/* batch.c: tests that can share a process. */

Batch *batch_new(Sched *sched, Suite *suite, const Demand *demand, Tier tier);
void batch_free(Batch *batch);
void batch_add(Batch *batch, uint32_t test);
void batch_drop_tests(Batch *batch);
void batch_avoid(Sched *sched, Batch *batch, uint32_t site);
/* Puts it into its line and among the joinable batches, or takes it out, as is due. */
void batch_update(Sched *sched, Batch *batch);
bool batch_is_spent(const Batch *batch);
void batches_plan_round(Sched *sched, Suite *suite, Tier tier);

/* line.c: batches that wait for a slot, in the order in which they get one. */

WaitQueue *line_for(Sched *sched, const Demand *demand);
void line_free(WaitQueue *line);
void line_enter(Sched *sched, Batch *batch);
void line_leave(Sched *sched, Batch *batch);
Batch *lines_first(const Sched *sched);
void line_set_aside(WaitQueue *line);
void line_put_back(Sched *sched, WaitQueue *line);

/* task.c: starting and ending tasks. */

bool sched_task_start(Sched *sched, Batch *batch);
void sched_task_order(Sched *sched, const SchedTask *task, ActionKind kind, Range range);
void sched_task_set_stage(SchedTask *task, SchedTaskStage stage);
void sched_task_finish(Sched *sched, SchedTask *task);
void sched_task_cancel(Sched *sched, SchedTask *task);
void sched_task_loaded(Sched *sched, SchedTask *task, const Event *event);
void sched_task_ended(Sched *sched, SchedTask *task, bool lost);
void sched_task_free(Sched *sched, SchedTask *task);

/* feed.c: which tests each task of a batch gets. */

void ranges_hand_out(Sched *sched, SchedTask *task);
/* Busy tasks are fed with their next result. */
void ranges_hand_out_to_idle(Sched *sched, Batch *batch);
void ranges_returned(Sched *sched, SchedTask *task, const Range *ranges, uint32_t n_ranges);

/* choose.c: what free slots do. */

/* Unless it is `thorough`, it gives up after a few lines that cannot be placed. */
void choose_tasks(Sched *sched, bool thorough);

/* result.c: which attempts are final, and when a suite is hopeless. */

void result_take(Sched *sched, SchedTask *task, const Tf__Attempt *attempt, Range covers);
void result_missing(Sched *sched, SchedTask *task);
void results_check_limits(Sched *sched);

/* estimate.c: how long things take. */

/* How a batch stands, for a slot that might join it. */
typedef struct {
    Batch *batch;
    double load_us;
    double waiting_us; /* Work that no task has begun. */
    double begun_us;   /* What is left of the loads and tests under way. */
    double spare_us;   /* The part of waiting_us that will still wait one load from now. */
    double seen_us;    /* The test time that all this is inferred from. */
    double risk_us; /* The longest test so far, if there are no timings: the last may be as long. */
    uint32_t tasks;
    uint32_t waiting; /* Tests that are not begun, less one for each task that is loading. */
} Outlook;

void estimate_set_weights(Sched *sched, Suite *suite, const SchedList *list);
void estimate_set_forecast(Sched *sched, Suite *suite, bool not_begun);
void estimate_note_load(Sched *sched, Suite *suite, uint64_t load_us);
void estimate_note_result(Sched *sched, Batch *batch, uint32_t test, uint64_t duration_us);
double estimate_load_us(const Sched *sched, const Suite *suite);
/* The real time that a unit of weight takes, going by the batch's results. */
double estimate_pace(const Batch *batch);
Outlook estimate_outlook(const Sched *sched, Batch *batch, int64_t now_ms);
/* Without timings, a suite may hold a test as long as any that the run has seen. */
double estimate_longest_us(const Sched *sched, const Suite *suite);
double estimate_not_begun_us(const Sched *sched);
int64_t estimate_left_ms(const Sched *sched, int64_t now_ms);

/* health.c: nodes and GPUs that fail tests which pass elsewhere. */

Health *health_new(const Cluster *cluster);
void health_free(Health *health);
void health_note_pass(Sched *sched, const SchedTask *task);
void health_note_failure(Sched *sched, const SchedTask *task);
/* A test or load that had failed at `site` has run again in `task`. */
void health_note_retry(Sched *sched, const SchedTask *task, uint32_t test, uint32_t site,
                       bool passed);
void health_note_trial(Sched *sched, SchedTask *task, bool failed);
/* Ends the rests that are over, or all of them. Returns whether there were any. */
bool health_wake(Sched *sched, bool all);
