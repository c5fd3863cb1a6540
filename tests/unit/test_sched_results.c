/* How the scheduler retries, gives up, resumes and judges nodes. */
#include "tests/sim/trace.h"

#include <string.h>

#define PASSED TF__OUTCOME__PASSED
#define FAILED TF__OUTCOME__FAILED
#define SKIPPED TF__OUTCOME__SKIPPED
#define CRASHED TF__OUTCOME__CRASHED

/* The task loads and runs tests that all end alike. Returns the actions of its last result. */
static const char *run(Trace *t, uint32_t task, Range tests, Tf__Outcome outcome)
{
    const char *actions = trace_loaded(t, task, true);
    for (uint32_t i = 0; i < tests.count; i++)
        actions = trace_result(t, task, tests.first + i, outcome);
    return actions;
}

static void test_failures_share_a_load_on_another_node(void)
{
    g_autoptr(Trace) t = trace_new(2, 2, 0);
    trace_add(t, 3, 1);
    trace_begin(t);
    expect(run(t, 1, (Range){0, 1}, FAILED), "again s0 0");
    trace_result(t, 1, 1, PASSED);
    expect(trace_result(t, 1, 2, FAILED), "again s0 2; start 2 s0 r1");
    expect(trace_loaded(t, 2, true), "assign 2 0; assign 2 2");
    expect(trace_result(t, 2, 0, PASSED), "final s0 0; finish 2");
    expect(trace_result(t, 2, 2, FAILED), "final s0 2");
}

static void test_retry_waits_for_another_gpu(void)
{
    g_autoptr(Trace) t = trace_new(1, 2, 2);
    trace_add(t, 1, 1);
    trace_add(t, 0, 1);
    expect(trace_begin(t), "start 1 s0 r0 gpus 0; start 2 s1 r0 gpus 1");
    expect(run(t, 1, (Range){0, 1}, FAILED), "again s0 0");
    expect(trace_ended(t, 1), "");
    trace_loaded(t, 2, true);
    expect(trace_ended(t, 2), "start 3 s0 r0 gpus 1");
}

static void test_skip_clears_no_failure(void)
{
    g_autoptr(Trace) t = trace_new(1, 4, 0);
    trace_add(t, 1, 2);
    trace_begin(t);
    expect(run(t, 1, (Range){0, 1}, FAILED), "again s0 0; start 2 s0 r0");
    expect(run(t, 2, (Range){0, 1}, SKIPPED), "again s0 0; start 3 s0 r0");
    expect(run(t, 3, (Range){0, 1}, SKIPPED), "final s0 0");
}

static void test_skip_for_want_of_gpus(void)
{
    g_autoptr(Trace) t = trace_new(1, 2, 2);
    trace_add(t, 2, 0);
    trace_begin(t);
    trace_loaded(t, 1, true);
    Tf__Attempt wants_two = {.test = 0, .outcome = SKIPPED, .gpus_wanted = 2};
    Tf__Attempt wants_four = {.test = 1, .outcome = SKIPPED, .gpus_wanted = 4};
    expect(trace_attempt(t, 1, wants_two, (Range){0}), "again s0 0; finish 1");
    expect(trace_attempt(t, 1, wants_four, (Range){0}), "final s0 1");
    expect(trace_ended(t, 1), "start 2 s0 r0 gpus 0,1");
    expect(trace_loaded(t, 2, true), "assign 2 0; finish 2");
    expect(trace_attempt(t, 2, wants_two, (Range){0}), "final s0 0");
}

static void test_crash_in_a_fixture(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 9, 0);
    trace_begin(t);
    run(t, 1, (Range){0, 1}, PASSED);
    expect(trace_attempt(t, 1, (Tf__Attempt){.test = 1, .outcome = CRASHED}, (Range){0, 5}),
           "final s0 1-4");
    expect(trace_ended(t, 1), "start 2 s0 r0");
    expect(trace_loaded(t, 2, true), "assign 2 5-8");
}

static void test_stray_messages(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 9, 0);
    trace_begin(t);
    expect(trace_result(t, 1, 0, PASSED), "");
    run(t, 1, (Range){0, 1}, PASSED);
    expect(trace_result(t, 1, 0, FAILED), "");
    expect(trace_result(t, 1, 9, PASSED), "");
    expect(trace_result(t, 7, 1, PASSED), "");
    expect(trace_returned(t, 1, (Range){9, UINT32_MAX}), "");
    expect(trace_loaded(t, 1, true), "");
    expect(trace_lost(t, 5), "");
    expect(trace_fault(t, 1, TF__PHASE__EXIT), "again s0");
}

/* Loads the task, and returns the first test that it is assigned. */
static uint32_t first_test(Trace *t, uint32_t task)
{
    trace_loaded(t, task, true);
    const Action *action = &g_array_index(t->actions, Action, 0);
    g_assert_cmpint(action->kind, ==, ACTION_ASSIGN);
    return action->range.first;
}

static void test_crashes_in_a_row(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 1000, 0);
    trace_begin(t);
    uint32_t highest = 0, tenths_seen = 0;
    for (uint32_t task = 1; task <= 40; task++) {
        uint32_t test = first_test(t, task);
        g_assert_true((test == task - 1) == (task <= 10));
        highest = MAX(highest, test);
        tenths_seen |= 1u << test / 100;
        const char *actions =
            trace_result(t, task, test, task % 2 ? CRASHED : TF__OUTCOME__TIMED_OUT);
        const char *reason =
            "40 tests in a row crashed or timed out, and the tests between them were given up";
        g_assert_true((strstr(actions, reason) != NULL) == (task == 40));
        trace_ended(t, task);
    }
    g_assert_cmphex(tenths_seen, ==, 0x3ff);
    /* The tests behind the last crash are still to run. */
    g_assert_cmpuint(sched_progress(t->sched, 0).tests_done, ==, highest + 1);
    g_assert_cmpuint(first_test(t, 41), >, highest);
}

static void test_unsplit_suite_keeps_its_order_through_twelve_crashes(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 100, 0)->spec.no_split = true;
    trace_begin(t);
    for (uint32_t test = 0; test < 12; test++) {
        run(t, test + 1, (Range){test, 1}, CRASHED);
        trace_ended(t, test + 1);
    }
    expect(trace_loaded(t, 13, true), "assign 13 12-99; finish 13");
}

static void test_retried_crashes_are_not_hopeless(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 6, 2);
    trace_begin(t);
    for (uint32_t task = 1; task < 18; task++) {
        run(t, task, (Range){(task - 1) % 6, 1}, CRASHED);
        trace_ended(t, task);
    }
    expect(run(t, 18, (Range){5, 1}, CRASHED), "final s0 5");
}

static void test_crashing_suite_moves_before_it_is_given_up(void)
{
    g_autoptr(Trace) t = trace_new(2, 1, 0);
    trace_add(t, 20, 0)->spec.no_split = true;
    trace_begin(t);
    for (uint32_t test = 0; test < 4; test++) {
        run(t, test + 1, (Range){test, 1}, CRASHED);
        g_assert_true(g_str_has_suffix(trace_ended(t, test + 1), "r0"));
    }
    run(t, 5, (Range){4, 1}, CRASHED);
    expect(trace_ended(t, 5), "start 6 s0 r1");
}

static void test_load_is_retried_like_a_test(void)
{
    g_autoptr(Trace) t = trace_new(2, 1, 0);
    trace_add(t, 5, 1);
    trace_begin(t);
    expect(trace_fault(t, 1, TF__PHASE__LOAD), "again s0");
    expect(trace_ended(t, 1), "start 2 s0 r1");
    expect(trace_fault(t, 2, TF__PHASE__LOAD), "final s0");
    trace_ended(t, 2);
    g_assert_cmpint(sched_state(t->sched), ==, SCHED_DONE);
}

static void test_suite_that_loads_no_more(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 5, 0);
    trace_begin(t);
    run(t, 1, (Range){0, 1}, CRASHED);
    for (uint32_t task = 2; task < 4; task++) {
        trace_ended(t, task - 1);
        expect(trace_fault(t, task, TF__PHASE__LOAD), "again s0");
    }
    trace_ended(t, 3);
    expect(trace_fault(t, 4, TF__PHASE__LOAD),
           "again s0; abandon s0 1-4: the suite was given up after 3 processes in a row failed to "
           "load it");
}

static void test_tasks_that_end_silently(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 5, 0);
    trace_begin(t);
    expect(trace_ended(t, 1), "start 2 s0 r0");
    expect(trace_ended(t, 2), "start 3 s0 r0");
    expect(trace_ended(t, 3), "abandon s0: the suite was given up after 3 processes in a row ended "
                              "without running a test");
}

static void test_limit_of_a_suite(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 5, 0)->spec.timeout_ms = 3000;
    trace_begin(t);
    trace_tick(t, 2000);
    run(t, 1, (Range){0, 1}, CRASHED);
    trace_ended(t, 1);
    expect(trace_tick(t, 900), "");
    expect(trace_tick(t, 100),
           "abandon s0 1-4: the suite was given up at its time limit of 3 s; cancel 2");
}

static void test_restore(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 3, 1);
    trace_add(t, 3, 1);
    SchedPast past[] = {{.final = true}, {.failed_attempts = 1}, {0}};
    sched_restore(trace_sched(t), 0, &(SchedList){.count = 3}, past);
    sched_restore(trace_sched(t), 1, NULL, NULL);
    expect(trace_begin(t), "start 1 s0 r0");
    expect(trace_loaded(t, 1, true), "assign 1 1-2");
    expect(trace_result(t, 1, 1, FAILED), "final s0 1; finish 1");
    expect(trace_result(t, 1, 2, FAILED), "again s0 2");
}

static void test_shared_teardown_gets_no_retry(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 1, 2);
    trace_begin(t);
    trace_loaded(t, 1, true);
    Tf__Attempt attempt = {.outcome = TF__OUTCOME__ERROR, .shared_teardown = true};
    expect(trace_attempt(t, 1, attempt, (Range){0}), "final s0 0");
}

static void test_followers_wait_for_a_reopened_suite(void)
{
    uint32_t first = 0;
    g_autoptr(Trace) t = trace_new(2, 1, 0);
    t->shows_reviews = true;
    trace_add(t, 2, 0);
    g_array_append_val(trace_add(t, 1, 0)->prerequisites, first);
    trace_begin(t);
    run(t, 1, (Range){0, 2}, PASSED);
    expect(trace_lost(t, 0), "review s0");
    g_assert_cmpint(sched_state(t->sched), ==, SCHED_WORKING);
    expect(trace_reopen(t, 0, 2, (SchedPast[]){{.final = true}, {0}}), "start 2 s0 r1");
    expect(trace_loaded(t, 2, true), "assign 2 1; finish 2");
    trace_result(t, 2, 1, PASSED);
    expect(trace_ended(t, 2), "review s0");
    expect(trace_close(t, 0, true), "start 3 s1 r1");
}

static void test_reopened_suite_outlasts_the_last_rank(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    t->shows_reviews = true;
    trace_add(t, 1, 0);
    trace_begin(t);
    run(t, 1, (Range){0, 1}, PASSED);
    expect(trace_lost(t, 0), "review s0");
    expect(trace_reopen(t, 0, 1, &(SchedPast){0}), "");
    g_assert_cmpint(sched_state(t->sched), ==, SCHED_STUCK);
}

static void test_new_test_gets_its_gpus(void)
{
    g_autoptr(Trace) t = trace_new(1, 2, 2);
    t->shows_reviews = true;
    trace_add(t, 1, 0);
    sched_restore(trace_sched(t), 0, &(SchedList){.count = 1}, &(SchedPast){.final = true});
    expect(trace_begin(t), "review s0");
    expect(trace_reopen(t, 0, 2, (SchedPast[]){{.final = true}, {.gpus_wanted = 2}}),
           "start 1 s0 r0 gpus 0,1");
    expect(trace_loaded(t, 1, false), "assign 1 1; finish 1");
    g_assert_cmpuint(sched_progress(t->sched, 0).tests_listed, ==, 2);
    g_assert_cmpuint(sched_progress(t->sched, 0).tests_done, ==, 1);
}

static void test_empty_suite_is_reopened_three_times(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    t->shows_reviews = true;
    trace_add(t, 0, 0);
    trace_begin(t);
    for (uint32_t task = 1; task <= 3; task++) {
        trace_loaded(t, task, true);
        expect(trace_ended(t, task), "review s0");
        g_assert_true(g_str_has_prefix(trace_reopen(t, 0, 0, NULL), "start"));
    }
    expect(trace_loaded(t, 4, true), "finish 4");
    expect(trace_ended(t, 4), "last review s0");
    trace_close(t, 0, false);
    g_assert_cmpint(sched_state(t->sched), ==, SCHED_DONE);
}

/* Six tests have failed on rank 0 and passed on rank 1, and task 3 is to try one on rank 0. */
static Trace *node_being_probed(void)
{
    Trace *t = trace_new(2, 1, 0);
    trace_add(t, 6, 1);
    trace_begin(t);
    run(t, 1, (Range){0, 6}, FAILED);
    trace_ended(t, 1);
    expect(run(t, 2, (Range){0, 6}, PASSED), "final s0 5; start 3 s0 r0");
    return t;
}

static void test_node_that_fails_them_again_is_drained(void)
{
    g_autoptr(Trace) t = node_being_probed();
    expect(run(t, 3, (Range){3, 1}, FAILED), "");
    expect(trace_ended(t, 3), "start 4 s0 r0");
    run(t, 4, (Range){4, 1}, FAILED);
    trace_ended(t, 4);
    expect(run(t, 5, (Range){5, 1}, FAILED), "drain r0");
}

static void test_node_that_passes_one_is_kept(void)
{
    g_autoptr(Trace) t = node_being_probed();
    expect(run(t, 3, (Range){3, 1}, PASSED), "");
    expect(trace_ended(t, 3), "");
    expect(trace_ended(t, 2), "");
    g_assert_cmpint(sched_state(t->sched), ==, SCHED_DONE);
}

static void test_suite_is_reviewed_again_after_a_probe(void)
{
    g_autoptr(Trace) t = node_being_probed();
    t->shows_reviews = true;
    run(t, 3, (Range){3, 1}, FAILED);
    expect(trace_ended(t, 2), "");
    expect(trace_ended(t, 3), "review s0");
    expect(trace_close(t, 0, true), "start 4 s0 r0");
    run(t, 4, (Range){4, 1}, PASSED);
    expect(trace_ended(t, 4), "review s0");
}

static void test_last_node_is_kept(void)
{
    g_autoptr(Trace) t = node_being_probed();
    trace_lost(t, 1);
    for (uint32_t task = 3; task <= 5; task++) {
        expect(run(t, task, (Range){task, 1}, FAILED), "");
        trace_ended(t, task);
    }
    g_assert_cmpuint(sched_progress(t->sched, 0).slots, ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sched/failures-share-a-load-on-another-node",
                    test_failures_share_a_load_on_another_node);
    g_test_add_func("/sched/retry-waits-for-another-gpu", test_retry_waits_for_another_gpu);
    g_test_add_func("/sched/skip-clears-no-failure", test_skip_clears_no_failure);
    g_test_add_func("/sched/skip-for-want-of-gpus", test_skip_for_want_of_gpus);
    g_test_add_func("/sched/crash-in-a-fixture", test_crash_in_a_fixture);
    g_test_add_func("/sched/stray-messages", test_stray_messages);
    g_test_add_func("/sched/crashes-in-a-row", test_crashes_in_a_row);
    g_test_add_func("/sched/unsplit-suite-keeps-its-order-through-twelve-crashes",
                    test_unsplit_suite_keeps_its_order_through_twelve_crashes);
    g_test_add_func("/sched/retried-crashes-are-not-hopeless",
                    test_retried_crashes_are_not_hopeless);
    g_test_add_func("/sched/crashing-suite-moves-before-it-is-given-up",
                    test_crashing_suite_moves_before_it_is_given_up);
    g_test_add_func("/sched/load-is-retried-like-a-test", test_load_is_retried_like_a_test);
    g_test_add_func("/sched/suite-that-loads-no-more", test_suite_that_loads_no_more);
    g_test_add_func("/sched/tasks-that-end-silently", test_tasks_that_end_silently);
    g_test_add_func("/sched/limit-of-a-suite", test_limit_of_a_suite);
    g_test_add_func("/sched/restore", test_restore);
    g_test_add_func("/sched/shared-teardown-gets-no-retry", test_shared_teardown_gets_no_retry);
    g_test_add_func("/sched/followers-wait-for-a-reopened-suite",
                    test_followers_wait_for_a_reopened_suite);
    g_test_add_func("/sched/reopened-suite-outlasts-the-last-rank",
                    test_reopened_suite_outlasts_the_last_rank);
    g_test_add_func("/sched/new-test-gets-its-gpus", test_new_test_gets_its_gpus);
    g_test_add_func("/sched/empty-suite-is-reopened-three-times",
                    test_empty_suite_is_reopened_three_times);
    g_test_add_func("/sched/suite-is-reviewed-again-after-a-probe",
                    test_suite_is_reviewed_again_after_a_probe);
    g_test_add_func("/sched/node-that-fails-them-again-is-drained",
                    test_node_that_fails_them_again_is_drained);
    g_test_add_func("/sched/node-that-passes-one-is-kept", test_node_that_passes_one_is_kept);
    g_test_add_func("/sched/last-node-is-kept", test_last_node_is_kept);
    return g_test_run();
}
