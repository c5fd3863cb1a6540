/* How the scheduler hands out ranges, splits suites and books resources. */
#include "tests/sim/trace.h"

#define PASSED TF__OUTCOME__PASSED

static void test_one_suite(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 3, 0);
    expect(trace_tick(t, 0), "");
    expect(trace_begin(t), "start 1 s0 r0");
    expect(trace_loaded(t, 1, true), "assign 1 0-2");
    expect(trace_result(t, 1, 0, PASSED), "final s0 0");
    expect(trace_result(t, 1, 1, PASSED), "final s0 1; finish 1");
    expect(trace_result(t, 1, 2, PASSED), "final s0 2");
    g_assert_cmpint(sched_state(t->sched), ==, SCHED_WORKING);
    g_assert_cmpuint(sched_progress(t->sched, 0).tests_done, ==, 3);
    expect(trace_ended(t, 1), "");
    g_assert_cmpint(sched_state(t->sched), ==, SCHED_DONE);
}

static void test_empty_list(void)
{
    g_autoptr(Trace) t = trace_new(1, 1, 0);
    trace_add(t, 0, 0);
    trace_begin(t);
    expect(trace_loaded(t, 1, true), "finish 1");
    expect(trace_ended(t, 1), "");
    g_assert_cmpint(sched_state(t->sched), ==, SCHED_DONE);
}

static void test_larger_suites_first(void)
{
    g_autoptr(Trace) t = trace_new(1, 3, 0);
    trace_add(t, 1, 0)->spec.size_hint = 10;
    trace_add(t, 1, 0)->spec.size_hint = 30;
    trace_add(t, 1, 0)->spec.size_hint = 20;
    expect(trace_begin(t), "start 1 s1 r0; start 2 s2 r0; start 3 s0 r0");
}

/* Task 1 is held up in the first of nine tests, and task 2 loads the suite too. */
static Trace *joined_suite(void)
{
    Trace *t = trace_new(2, 1, 0);
    trace_add(t, 9, 0);
    expect(trace_begin(t), "start 1 s0 r0");
    expect(trace_loaded(t, 1, true), "assign 1 0-8");
    expect(trace_tick(t, 100), "");
    expect(trace_tick(t, 5000), "start 2 s0 r1");
    return t;
}

static void test_joiner_takes_far_end(void)
{
    g_autoptr(Trace) t = joined_suite();
    expect(trace_loaded(t, 2, true), "recall 1");
    expect(trace_returned(t, 1, (Range){1, 8}), "assign 2 5-8; assign 1 1-4");
}

static void test_joiner_with_other_list_is_sent_away(void)
{
    g_autoptr(Trace) t = joined_suite();
    expect(trace_loaded(t, 2, false), "finish 2");
    expect(trace_ended(t, 2), "");
    expect(trace_tick(t, 5000), "");

    expect(trace_lost(t, 0), "start 3 s0 r1");
    expect(trace_loaded(t, 3, false), "assign 3 0-8; finish 3");
    expect(trace_result(t, 3, 0, TF__OUTCOME__NOT_RUN), "final s0 0");
}

static void test_joiner_that_cannot_load_costs_nothing(void)
{
    g_autoptr(Trace) t = joined_suite();
    expect(trace_fault(t, 2, TF__PHASE__LOAD), "again s0");
    expect(trace_ended(t, 2), "");
    expect(trace_result(t, 1, 0, PASSED), "final s0 0");
    expect(trace_tick(t, 5000), "");
}

static void test_known_large_suite_loads_on_several_slots(void)
{
    g_autoptr(Trace) t = trace_new(1, 3, 0);
    SimSuite *suite = trace_add(t, 3, 0);
    suite->timed = true;
    for (uint32_t test = 0; test < 3; test++)
        suite->duration_us[test] = (10 + test) * G_USEC_PER_SEC;
    expect(trace_begin(t), "start 1 s0 r0; start 2 s0 r0; start 3 s0 r0");
    expect(trace_loaded(t, 2, true), "assign 2 2");
    expect(trace_loaded(t, 1, true), "assign 1 1");
    expect(trace_loaded(t, 3, true), "assign 3 0; finish 3");
}

static void test_time_between_tests_counts(void)
{
    for (uint64_t gap_us = 0; gap_us <= 10000; gap_us += 10000) {
        g_autoptr(Trace) t = trace_new(1, 2, 0);
        trace_add(t, 1000, 0);
        trace_begin(t);
        trace_loaded(t, 1, true);
        Tf__Attempt attempt = TF__ATTEMPT__INIT;
        attempt.outcome = TF__OUTCOME__PASSED;
        attempt.duration_us = 50;
        for (; attempt.test < 100; attempt.test++, attempt.offset_us += 50 + gap_us)
            trace_attempt(t, 1, attempt, (Range){0});
        expect(trace_tick(t, 0), gap_us ? "start 2 s0 r0" : "");
    }
}

static void test_no_split(void)
{
    g_autoptr(Trace) t = trace_new(1, 4, 0);
    trace_add(t, 9, 0)->spec.no_split = true;
    trace_begin(t);
    expect(trace_loaded(t, 1, true), "assign 1 0-8; finish 1");
    expect(trace_tick(t, 60000), "");
}

static void test_process_per_test(void)
{
    g_autoptr(Trace) t = trace_new(1, 4, 0);
    trace_add(t, 3, 0)->spec.process_per_test = true;
    expect(trace_begin(t), "start 1 s0 r0");
    expect(trace_loaded(t, 1, true), "assign 1 0; finish 1; start 2 s0 r0; start 3 s0 r0");
    expect(trace_loaded(t, 3, true), "assign 3 1; finish 3");
    expect(trace_loaded(t, 2, true), "assign 2 2; finish 2");
}

static void test_process_per_range(void)
{
    g_autoptr(Trace) t = trace_new(1, 2, 0);
    trace_add(t, 40, 0)->spec.process_per_range = true;
    trace_begin(t);
    expect(trace_loaded(t, 1, true), "assign 1 0-1");
    expect(trace_result(t, 1, 0, PASSED), "final s0 0");
    expect(trace_result(t, 1, 1, PASSED), "final s0 1; assign 1 2-39; finish 1");
}

static void test_lost_rank(void)
{
    g_autoptr(Trace) t = trace_new(2, 1, 0);
    trace_add(t, 3, 0);
    trace_begin(t);
    trace_loaded(t, 1, true);
    trace_result(t, 1, 0, PASSED);
    expect(trace_lost(t, 0), "start 2 s0 r1");
    g_assert_false(sched_task_is_live(t->sched, 1));
    expect(trace_result(t, 1, 1, PASSED), "");
    expect(trace_loaded(t, 2, true), "assign 2 1-2");
    expect(trace_lost(t, 1), "");
    g_assert_cmpint(sched_state(t->sched), ==, SCHED_STUCK);
}

static void test_gpus_are_spread_and_slots_keep_theirs(void)
{
    g_autoptr(Trace) t = trace_new(1, 4, 2);
    for (int i = 0; i < 5; i++)
        trace_add(t, 0, 0);
    expect(trace_begin(t), "start 1 s0 r0 gpus 0; start 2 s1 r0 gpus 1; "
                           "start 3 s2 r0 gpus 0; start 4 s3 r0 gpus 1");
    trace_loaded(t, 2, true);
    expect(trace_ended(t, 2), "start 5 s4 r0 gpus 1");
    g_assert_cmpuint(g_array_index(t->starts, Action, 4).slot, ==, 1);
}

static void test_rank_without_gpus_and_bad_gpu(void)
{
    g_autoptr(Trace) t = trace_new(1, 2, 0);
    scenario_add_ranks(t->scenario, 1, 2, 2);
    trace_add(t, 1, 0);
    trace_add(t, 1, 0);
    trace_add(t, 1, 0)->needs.no_gpu = true;
    expect(trace_event(t, (Event){.kind = EVENT_RANK_READY}), "start 1 s2 r0");
    uint32_t bad = 0;
    expect(trace_event(t, (Event){.kind = EVENT_RANK_READY, .rank = 1, .ready = {&bad, 1}}),
           "start 2 s0 r1 gpus 1");
}

static void test_up_to(void)
{
    g_autoptr(Trace) t = trace_new(1, 3, 3);
    SimSuite *suite = trace_add(t, 1, 0);
    suite->needs.gpus_up_to = suite->needs.cpus_up_to = UINT32_MAX;
    trace_add(t, 1, 0)->needs.no_gpu = true;
    expect(trace_begin(t), "start 1 s0 r0 gpus 0,1,2");
    g_assert_cmpuint(g_array_index(t->starts, Action, 0).cpus, ==, 3);
}

static void test_impossible_needs(void)
{
    g_autoptr(Trace) t = trace_new(1, 2, 2);
    g_array_index(t->scenario->ranks, SchedRank, 0).node_memory_mb = 100;
    trace_add(t, 1, 0)->needs.gpus = 4;
    trace_add(t, 1, 0)->needs.cpus = 8;
    trace_add(t, 1, 0)->needs.memory_mb = 200;
    expect(trace_tick(t, 0),
           "abandon s0: it needs 4 GPUs, and the most that a rank has is 2; "
           "abandon s1: it needs 8 CPUs, and the most that a rank has is 2; "
           "abandon s2: it needs 200 MB of memory, and the most that a node has is 100 MB");
    g_assert_cmpint(sched_state(t->sched), ==, SCHED_DONE);
}

static void test_waiting_for_a_lock_idles_no_slot(void)
{
    char *lock = (char *)"port";
    g_autoptr(Trace) t = trace_new(1, 2, 0);
    for (int i = 0; i < 3; i++) {
        Tf__Needs *needs = &trace_add(t, 0, 0)->needs;
        needs->node_locks = &lock;
        needs->n_node_locks = i > 0;
    }
    expect(trace_begin(t), "start 1 s1 r0; start 2 s0 r0");
    trace_loaded(t, 1, true);
    expect(trace_ended(t, 1), "start 3 s2 r0");
}

static void test_alone_tests(void)
{
    uint32_t alone = 1;
    g_autoptr(Trace) shared = trace_new(1, 2, 1);
    g_array_append_val(trace_add(shared, 2, 0)->alone, alone);
    trace_begin(shared);
    expect(trace_loaded(shared, 1, true), "assign 1 0; finish 1");
    trace_result(shared, 1, 0, PASSED);
    expect(trace_ended(shared, 1), "start 2 s0 r0 gpus 0");
    expect(trace_loaded(shared, 2, true), "assign 2 1; finish 2");

    g_autoptr(Trace) unshared = trace_new(1, 2, 2);
    g_array_append_val(trace_add(unshared, 2, 0)->alone, alone);
    trace_begin(unshared);
    expect(trace_loaded(unshared, 1, true), "assign 1 0-1");
}

static void test_tests_that_take_fewer_gpus(void)
{
    g_autoptr(Trace) t = trace_new(1, 4, 4);
    for (uint32_t i = 0; i < 2; i++) {
        SimSuite *suite = trace_add(t, 9, 0);
        suite->needs.gpus_up_to = 8;
        suite->needs.alone_on_gpus = true;
        suite->timed = true;
        for (uint32_t test = 0; test < suite->count; test++) {
            suite->duration_us[test] = 400 * 1000;
            suite->gpus_up_to[test] = test ? 2 : 0;
        }
    }
    expect(trace_begin(t), "start 1 s0 r0 gpus 0,1,2,3");
    expect(trace_loaded(t, 1, true), "assign 1 0; finish 1");
    trace_result(t, 1, 0, PASSED);
    /* The other suite, which waits for all four, does not keep the second pair idle. */
    expect(trace_ended(t, 1), "start 2 s0 r0 gpus 0,1; start 3 s0 r0 gpus 2,3");
}

static void test_order_among_suites(void)
{
    uint32_t first = 0;
    g_autoptr(Trace) t = trace_new(1, 4, 0);
    trace_add(t, 1, 0);
    g_array_append_val(trace_add(t, 1, 0)->prerequisites, first);
    g_array_append_val(trace_add(t, 1, 0)->after, first);
    expect(trace_begin(t), "start 1 s0 r0");
    trace_loaded(t, 1, true);
    t->shows_reviews = true;
    expect(trace_result(t, 1, 0, PASSED), "final s0 0");
    expect(trace_ended(t, 1), "review s0");
    expect(trace_close(t, 0, false),
           "abandon s1: a suite that it requires did not pass; last review s1");
    expect(trace_close(t, 1, false), "start 2 s2 r0");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sched/one-suite", test_one_suite);
    g_test_add_func("/sched/empty-list", test_empty_list);
    g_test_add_func("/sched/larger-suites-first", test_larger_suites_first);
    g_test_add_func("/sched/joiner-takes-far-end", test_joiner_takes_far_end);
    g_test_add_func("/sched/joiner-with-other-list-is-sent-away",
                    test_joiner_with_other_list_is_sent_away);
    g_test_add_func("/sched/joiner-that-cannot-load-costs-nothing",
                    test_joiner_that_cannot_load_costs_nothing);
    g_test_add_func("/sched/known-large-suite-loads-on-several-slots",
                    test_known_large_suite_loads_on_several_slots);
    g_test_add_func("/sched/time-between-tests-counts", test_time_between_tests_counts);
    g_test_add_func("/sched/no-split", test_no_split);
    g_test_add_func("/sched/process-per-test", test_process_per_test);
    g_test_add_func("/sched/process-per-range", test_process_per_range);
    g_test_add_func("/sched/lost-rank", test_lost_rank);
    g_test_add_func("/sched/gpus-are-spread-and-slots-keep-theirs",
                    test_gpus_are_spread_and_slots_keep_theirs);
    g_test_add_func("/sched/rank-without-gpus-and-bad-gpu", test_rank_without_gpus_and_bad_gpu);
    g_test_add_func("/sched/up-to", test_up_to);
    g_test_add_func("/sched/impossible-needs", test_impossible_needs);
    g_test_add_func("/sched/waiting-for-a-lock-idles-no-slot",
                    test_waiting_for_a_lock_idles_no_slot);
    g_test_add_func("/sched/alone-tests", test_alone_tests);
    g_test_add_func("/sched/tests-that-take-fewer-gpus", test_tests_that_take_fewer_gpus);
    g_test_add_func("/sched/order-among-suites", test_order_among_suites);
    return g_test_run();
}
