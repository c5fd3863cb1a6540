/* How the scheduler shares GPUs and memory. */
#include "tests/sim/trace.h"

static SchedRank *rank_of(Trace *t)
{
    return &g_array_index(t->scenario->ranks, SchedRank, 0);
}

static uint32_t sharers_of(const Trace *t, uint32_t task)
{
    return g_array_index(t->starts, Action, task - 1).sharers;
}

static const char *lack_memory(Trace *t, uint32_t task, Tf__Phase phase, uint32_t test)
{
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.phase = phase;
    attempt.test = test;
    attempt.outcome = TF__OUTCOME__FAILED;
    attempt.lacked_memory = true;
    return trace_attempt(t, task, attempt, (Range){0});
}

static const char *tell_memory(Trace *t, bool is_short)
{
    return trace_event(t, (Event){.kind = EVENT_MEMORY, .memory.is_short = is_short});
}

static void test_each_gpu_holds_its_own_number(void)
{
    g_autoptr(Trace) t = trace_new(1, 6, 2);
    rank_of(t)->gpu_slots = (const uint32_t[]){1, 3};
    for (int i = 0; i < 6; i++)
        trace_add(t, 1, 0);
    expect(trace_begin(t), "start 1 s0 r0 gpus 0; start 2 s1 r0 gpus 1; start 3 s2 r0 gpus 1; "
                           "start 4 s3 r0 gpus 1");
    g_assert_cmpuint(sharers_of(t, 1), ==, 0);
    g_assert_cmpuint(sharers_of(t, 2), ==, 3);
}

static void test_serial_and_distributed_suites_leave_the_rest(void)
{
    g_autoptr(Trace) t = trace_new(1, 12, 6);
    for (uint32_t i = 0; i < 3; i++) {
        Tf__Needs *needs = &trace_add(t, 1, 0)->needs;
        needs->alone_on_gpus = true;
        needs->gpus = i < 2 ? 2 : 0;
    }
    for (int i = 0; i < 3; i++)
        trace_add(t, 1, 0);
    trace_add(t, 1, 0)->needs.no_gpu = true;
    expect(trace_begin(t), "start 1 s0 r0 gpus 0,1; start 2 s1 r0 gpus 2,3; start 3 s2 r0 gpus 4; "
                           "start 4 s3 r0 gpus 5; start 5 s4 r0 gpus 5; start 6 s6 r0");
    g_assert_cmpuint(sharers_of(t, 3), ==, 0);
}

static void test_test_that_lacks_memory_runs_alone(void)
{
    g_autoptr(Trace) t = trace_new(1, 2, 1);
    trace_add(t, 1, 0);
    trace_add(t, 1, 0);
    trace_begin(t);
    trace_loaded(t, 1, true);
    trace_loaded(t, 2, true);
    expect(lack_memory(t, 1, TF__PHASE__TEST, 0), "again s0 0");
    expect(trace_ended(t, 1), "");
    trace_result(t, 2, 0, TF__OUTCOME__PASSED);
    expect(trace_ended(t, 2), "start 3 s0 r0 gpus 0");
    g_assert_cmpuint(sharers_of(t, 3), ==, 0);
    trace_loaded(t, 3, true);
    expect(lack_memory(t, 3, TF__PHASE__TEST, 0), "final s0 0");
}

static void test_load_that_lacks_memory_runs_alone(void)
{
    g_autoptr(Trace) t = trace_new(1, 2, 1);
    trace_add(t, 2, 0);
    trace_begin(t);
    expect(lack_memory(t, 1, TF__PHASE__LOAD, 0), "again s0");
    expect(trace_ended(t, 1), "start 2 s0 r0 gpus 0");
    g_assert_cmpuint(sharers_of(t, 2), ==, 0);
    expect(trace_loaded(t, 2, true), "assign 2 0-1");
}

static void test_suite_stops_sharing(void)
{
    g_autoptr(Trace) t = trace_new(1, 2, 1);
    trace_add(t, 20, 0);
    trace_begin(t);
    expect(trace_loaded(t, 1, true), "assign 1 0-19");
    for (uint32_t test = 0; test < 4; test++)
        lack_memory(t, 1, TF__PHASE__TEST, test);
    expect(lack_memory(t, 1, TF__PHASE__TEST, 4), "again s0 4; recall 1; finish 1");
    trace_returned(t, 1, (Range){5, 15});
    expect(trace_ended(t, 1), "start 2 s0 r0 gpus 0");
    g_assert_cmpuint(sharers_of(t, 2), ==, 0);
    expect(trace_loaded(t, 2, true), "assign 2 5-19");
}

/* Suite 0 runs on one GPU of two, suite 1 waits for both, and suite 2 would fit beside suite 0. */
static Trace *wide_request_waits(uint64_t wide_tests_us)
{
    Trace *t = trace_new(1, 4, 2);
    SimSuite *first = trace_add(t, 1, 0), *wide = trace_add(t, 1, 0);
    first->needs.alone_on_gpus = wide->needs.alone_on_gpus = wide->spec.no_split = true;
    wide->needs.gpus = 2;
    wide->spec.expected_tests_us = wide_tests_us;
    trace_add(t, 1, 0)->spec.expected_tests_us = 1000 * G_USEC_PER_SEC;
    expect(trace_begin(t), "start 1 s0 r0 gpus 0");
    expect(trace_tick(t, 29000), "");
    return t;
}

static void test_wide_request_idles_gpus_briefly(void)
{
    g_autoptr(Trace) t = wide_request_waits(G_USEC_PER_SEC);
    expect(trace_tick(t, 1000), "start 2 s2 r0 gpus 1");
}

static void test_urgent_wide_request_holds_on(void)
{
    g_autoptr(Trace) t = wide_request_waits(500 * G_USEC_PER_SEC);
    expect(trace_tick(t, 60000), "");
}

static void test_time_left_counts_idle_slots(void)
{
    g_autoptr(Trace) t = trace_new(1, 16, 2);
    SimSuite *suite = trace_add(t, 1, 0);
    suite->needs.alone_on_gpus = true;
    suite->spec.expected_tests_us = 100 * G_USEC_PER_SEC;
    trace_add(t, 1, 0)->needs.alone_on_node = true;
    trace_begin(t);
    g_assert_cmpint(sched_progress(t->sched, 0).left_ms, ==, 50000);
}

static void test_end_time_counts_what_waits_and_its_trials(void)
{
    g_autoptr(Trace) t = trace_new(1, 4, 1);
    SimSuite *suite = trace_add(t, 2, 0);
    suite->spec.expected_tests_us = 200 * G_USEC_PER_SEC;
    suite->spec.expected_trials_us = 30 * G_USEC_PER_SEC;
    g_array_append_vals(suite->alone, &(uint32_t){1}, 1);
    trace_begin(t);
    trace_loaded(t, 1, true);
    /* One test of 100 s runs, and the other waits to have all four slots' GPU. */
    g_assert_cmpint(sched_left_ms(t->sched, 0) / 1000, ==, (100 + 4 * 101 + 30) / 4);
}

static void test_expected_memory(void)
{
    g_autoptr(Trace) t = trace_new(1, 4, 0);
    rank_of(t)->node_memory_mb = 1000;
    const uint64_t expected_mb[] = {600, 300, 5000};
    for (size_t i = 0; i < G_N_ELEMENTS(expected_mb); i++)
        trace_add(t, 0, 0)->spec.expected_memory_mb = expected_mb[i];
    expect(trace_begin(t), "start 1 s0 r0; start 2 s1 r0");
    trace_loaded(t, 1, true);
    trace_loaded(t, 2, true);
    expect(trace_ended(t, 1), "");
    expect(trace_ended(t, 2), "start 3 s2 r0");
}

static void test_large_suite_holds_up_no_small_one(void)
{
    g_autoptr(Trace) t = trace_new(1, 4, 0);
    rank_of(t)->node_memory_mb = 10000;
    const uint64_t expected_mb[] = {6000, 6000, 500};
    for (size_t i = 0; i < G_N_ELEMENTS(expected_mb); i++)
        trace_add(t, 0, 0)->spec.expected_memory_mb = expected_mb[i];
    expect(trace_begin(t), "start 1 s0 r0; start 2 s2 r0");
}

static void test_short_of_memory(void)
{
    g_autoptr(Trace) t = trace_new(1, 2, 0);
    for (int i = 0; i < 4; i++)
        trace_add(t, 0, 0);
    trace_begin(t);
    trace_loaded(t, 1, true);
    trace_loaded(t, 2, true);
    expect(tell_memory(t, true), "");
    expect(trace_ended(t, 1), "");
    expect(trace_ended(t, 2), "start 3 s2 r0");
    expect(tell_memory(t, false), "start 4 s3 r0");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sharing/each-gpu-holds-its-own-number", test_each_gpu_holds_its_own_number);
    g_test_add_func("/sharing/serial-and-distributed-suites-leave-the-rest",
                    test_serial_and_distributed_suites_leave_the_rest);
    g_test_add_func("/sharing/test-that-lacks-memory-runs-alone",
                    test_test_that_lacks_memory_runs_alone);
    g_test_add_func("/sharing/load-that-lacks-memory-runs-alone",
                    test_load_that_lacks_memory_runs_alone);
    g_test_add_func("/sharing/suite-stops-sharing", test_suite_stops_sharing);
    g_test_add_func("/sharing/expected-memory", test_expected_memory);
    g_test_add_func("/sharing/short-of-memory", test_short_of_memory);
    g_test_add_func("/sharing/wide-request-idles-gpus-briefly",
                    test_wide_request_idles_gpus_briefly);
    g_test_add_func("/sharing/urgent-wide-request-holds-on", test_urgent_wide_request_holds_on);
    g_test_add_func("/sharing/time-left-counts-idle-slots", test_time_left_counts_idle_slots);
    g_test_add_func("/sharing/end-time-counts-what-waits-and-its-trials",
                    test_end_time_counts_what_waits_and_its_trials);
    g_test_add_func("/sharing/large-suite-holds-up-no-small-one",
                    test_large_suite_holds_up_no_small_one);
    return g_test_run();
}
