/* A task, between a test that plays both coordinator and adapter, and real shell processes. */
#include "proto/outcome.h"
#include "worker/process/keeper.h"
#include "worker/task/orders.h"
#include "worker/task/signs.h"
#include "worker/task/task.h"

#include <string.h>

typedef struct {
    Tf__Settings settings;
    Tf__Setup setup;
    Tf__Suite suite;
    Host host;
    TaskOwner owner;
    const Adapter *adapter;
    Task *task;
    GString *trace; /* The replies, in short. */
    Tf__Attempt *last;
    bool spoke;
} Rig;

static Rig rig;

static void trace_range(const Tf__Range *range)
{
    g_string_append_printf(rig.trace, " %u+%u", range->first, range->count);
}

static void trace_result(const Tf__Result *result)
{
    const Tf__Attempt *attempt = result->attempt;
    if (attempt->phase == TF__PHASE__TEST)
        g_string_append_printf(rig.trace, "%u", attempt->test);
    else
        g_string_append(rig.trace, attempt->phase == TF__PHASE__LOAD ? "load" : "exit");
    g_string_append_printf(rig.trace, " %s", outcome_name(attempt->outcome));
    if (result->covers)
        trace_range(result->covers);
    message_free(rig.last);
    rig.last = message_copy(attempt);
}

static void on_reply(const Tf__Reply *reply, void *data G_GNUC_UNUSED)
{
    if (reply->kind_case == TF__REPLY__KIND_LOADED) {
        for (size_t i = 0; i < reply->loaded->list->n_names; i++)
            g_string_append(rig.trace, reply->loaded->list->names[i]);
    } else if (reply->kind_case == TF__REPLY__KIND_RETURNED) {
        g_string_append(rig.trace, "returned");
        for (size_t i = 0; i < reply->returned->n_ranges; i++)
            trace_range(reply->returned->ranges[i]);
    } else {
        trace_result(reply->result);
    }
    g_string_append(rig.trace, "; ");
}

static void on_ended(const Tf__TaskEnded *ended, void *data G_GNUC_UNUSED)
{
    g_string_append(rig.trace, ended->cut_short ? "cut short, ended" : "ended");
}

static void *open_task(Task *task)
{
    return task;
}

static void ignore(void *state G_GNUC_UNUSED)
{
}

static void on_output(void *task, const char *bytes, size_t length)
{
    rig.spoke = true;
    task_output(task, bytes, length);
}

static void on_exited(void *task, const Exit *exit)
{
    task_died(task, exit);
}

static char *command(void *state G_GNUC_UNUSED, const char *test)
{
    return g_strconcat("try ", test, NULL);
}

static const Adapter adapter = {.open = open_task,
                                .feed = ignore,
                                .output = on_output,
                                .exited = on_exited,
                                .command = command,
                                .free = ignore,
                                .stack_signal = SIGUSR2};

static void set_up(void *fixture G_GNUC_UNUSED, const void *data G_GNUC_UNUSED)
{
    static char *poison[] = {"^wedged$"};
    rig = (Rig){.settings = TF__SETTINGS__INIT,
                .setup = TF__SETUP__INIT,
                .suite = TF__SUITE__INIT,
                .adapter = &adapter,
                .trace = g_string_new(NULL)};
    rig.settings.cwd = "/";
    rig.settings.poison = poison;
    rig.settings.n_poison = 1;
    rig.setup.settings = &rig.settings;
    rig.host = (Host){uv_default_loop(), &rig.setup, "/nonexistent", NULL};
    rig.owner = (TaskOwner){
        &rig.host, signs_compile_poison(&rig.settings, NULL), on_reply, on_ended, NULL, NULL};
}

static void tear_down(void *fixture G_GNUC_UNUSED, const void *data G_GNUC_UNUSED)
{
    g_ptr_array_unref((GPtrArray *)rig.owner.poison);
    g_string_free(rig.trace, true);
    message_free(rig.last);
}

static void start(const char *script)
{
    Tf__Start order = TF__START__INIT;
    order.suite = &rig.suite;
    rig.task = task_start(&rig.owner, &order, g_strsplit("PATH=/usr/bin:/bin A=$b", " ", -1),
                          rig.adapter, NULL);
    if (script)
        task_spawn(rig.task, (const char *[]){"sh", "-c", script, NULL});
}

static void load(void)
{
    Tf__TestList list = TF__TEST_LIST__INIT;
    list.names = (char *[]){"a", "b", "c", "d", "e"};
    list.n_names = 5;
    task_loaded(rig.task, &list, "fake");
}

static void assign(uint32_t first, uint32_t count)
{
    Tf__Range range = TF__RANGE__INIT;
    range.first = first;
    range.count = count;
    Tf__Tests tests = TF__TESTS__INIT;
    tests.ranges = (Tf__Range *[]){&range};
    tests.n_ranges = 1;
    task_assign(rig.task, &tests);
}

static void take(uint32_t expected)
{
    uint32_t test;
    g_assert_true(task_take(rig.task, &test));
    g_assert_cmpuint(test, ==, expected);
}

static void end(uint32_t test, Tf__Outcome outcome, const char *message)
{
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.outcome = outcome;
    attempt.message = attempt.traceback = (char *)message;
    task_test_ended(rig.task, test, &attempt);
}

static void begin_first_test(const char *script)
{
    start(script);
    load();
    assign(0, 5);
    take(0);
    task_test_began(rig.task, 0);
}

static void wait_for_output(void)
{
    while (!rig.spoke)
        uv_run(uv_default_loop(), UV_RUN_ONCE);
}

static void expect(const char *trace)
{
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    g_assert_cmpstr(rig.trace->str, ==, trace);
}

static void expect_output(const char *output)
{
    g_assert_cmpmem(rig.last->output.data, rig.last->output.len, output, strlen(output));
}

static void test_queue(void)
{
    start(NULL);
    load();
    assign(3, 2);
    assign(0, 2);
    take(3);
    take(4);
    take(0);
    task_untake(rig.task, 4);
    task_recall(rig.task);
    assign(4, 1);
    task_finish(rig.task);
    g_assert_false(task_is_finished(rig.task));
    take(4);
    g_assert_true(task_is_finished(rig.task));

    end(3, TF__OUTCOME__PASSED, "");
    end(3, TF__OUTCOME__FAILED, "a second result");
    end(1, TF__OUTCOME__PASSED, "it was recalled");
    end(99, TF__OUTCOME__PASSED, "no such test");
    task_done(rig.task);
    expect("abcde; returned 4+1 1+1; 3 passed; ended");
}

static void test_only(void)
{
    rig.suite.only = (char *[]){"d", "x", "b"};
    rig.suite.n_only = 3;
    start(NULL);
    load();
    assign(0, 3);
    take(3);
    take(1);
    end(1, TF__OUTCOME__PASSED, "");
    task_done(rig.task);
    expect("dxb; 1 not_run; 2 passed; ended");
}

static void test_rename_and_fixture(void)
{
    start("exit 0");
    load();
    Tf__Rename rename = TF__RENAME__INIT;
    rename.names = (char *[]){"e", "a", "d", "c", "b"};
    rename.n_names = 5;
    task_rename(rig.task, &rename);
    assign(3, 2);
    take(2);
    take(1);
    task_fixture_began(rig.task, 1, 3);
    expect("abcde; 3 crashed 2+3; ended");
    g_assert_cmpstr(rig.last->message, ==, "the process exited with status 0 in a fixture");
}

static void test_only_failures_keep_output(void)
{
    rig.suite.env = (char *[]){"A=$b", "GONE"};
    rig.suite.n_env = 2;
    begin_first_test(NULL);
    task_output(rig.task, "first", 5);
    end(0, TF__OUTCOME__SKIPPED, "why");
    g_assert_true(!rig.last->output.len && !*rig.last->traceback && !*rig.last->command);
    take(1);
    task_output(rig.task, "second", 6);
    end(1, TF__OUTCOME__FAILED, "\xff");
    expect_output("second");
    g_assert_true(g_utf8_validate(rig.last->message, -1, NULL));
    g_assert_cmpstr(rig.last->command, ==, "cd / && env -u GONE 'A=$b' try b");
    task_done(rig.task);
    expect("abcde; 0 skipped; 1 failed; ended");
}

static void test_crash(void)
{
    begin_first_test("echo bye; kill -ABRT $$");
    task_set_stack(rig.task, "stack");
    expect("abcde; 0 crashed; ended");
    expect_output("bye\n");
    g_assert_cmpuint(rig.last->signal, ==, SIGABRT);
    g_assert_cmpstr(rig.last->traceback, ==, "stack");
}

static void test_timeout(void)
{
    rig.suite.timeout_ms = 1;
    start("trap 'echo stack; exit' USR2; echo up; sleep 1000 & wait");
    wait_for_output();
    load();
    assign(0, 1);
    take(0);
    task_test_began(rig.task, 0);
    expect("abcde; 0 timed_out; ended");
    expect_output("stack\n");
}

static void test_load_limit(void)
{
    rig.settings.load_timeout_ms = 1;
    start("sleep 1000");
    expect("load timed_out; ended");
    g_assert_cmpstr(rig.last->message, ==, "timed out after 1ms while loading");
}

static void test_no_limit_while_waiting(void)
{
    rig.settings.load_timeout_ms = rig.settings.timeout_ms = 1;
    start("sleep 0.2; exit 7");
    load();
    expect("abcde; exit crashed; ended");
    g_assert_cmpstr(rig.last->message, ==, "the process exited with status 7 between tests");
}

static void test_clean_exit(void)
{
    start("true");
    load();
    task_finish(rig.task);
    expect("abcde; ended");
}

static void test_silent_load(void)
{
    start(NULL);
    task_done(rig.task);
    expect("load error; ended");
}

static void test_shortcuts(void)
{
    rig.suite.skip = (char *[]){"b"};
    rig.suite.n_skip = 1;
    start(NULL);
    task_set_shortcuts(rig.task, TF__SHORTCUT__TEMPLATE);
    load();
    assign(0, 5);
    g_assert_cmpuint(rig.last->shortcuts, ==, 0);
    end(0, TF__OUTCOME__PASSED, "");
    end(2, TF__OUTCOME__FAILED, "");
    g_assert_cmpuint(rig.last->shortcuts, ==, TF__SHORTCUT__TEMPLATE);
    task_spawn(rig.task, (const char *[]){"false", NULL});
    task_test_began(rig.task, 3);
    expect("abcde; 1 skipped; 0 passed; 2 failed; 3 crashed; ended");
    g_assert_cmpuint(rig.last->shortcuts, ==, TF__SHORTCUT__SPLIT);
}

static void test_unsplit_tests_come_together(void)
{
    rig.suite.forgoes = TF__SHORTCUT__SPLIT;
    start(NULL);
    load();
    assign(3, 1);
    g_assert_false(task_take(rig.task, &(uint32_t){0}));
    assign(1, 1);
    task_finish(rig.task);
    take(3);
    take(1);
    task_done(rig.task);
    expect("abcde; ended");
}

static void poison_with(const char *message)
{
    begin_first_test("sleep 1000");
    take(1);
    take(2);
    end(0, TF__OUTCOME__FAILED, "nothing is wedged");
    g_assert_false(task_is_stopping(rig.task));
    end(1, TF__OUTCOME__FAILED, message);
    g_assert_true(task_is_stopping(rig.task));
    end(2, TF__OUTCOME__FAILED, "too late");
    expect("abcde; 0 failed; 1 failed; ended");
}

static void test_built_in_poison(void)
{
    poison_with("RuntimeError: CUDA error: device-side assert triggered");
}

static void test_own_poison(void)
{
    poison_with("it is\nwedged\n");
}

static void test_spoiler(void)
{
    rig.suite.spoilers = (char *[]){"b"};
    rig.suite.n_spoilers = 1;
    poison_with("any failure");
}

/* The worker is closed after the test has died of the signal that ends the job. */
static void test_interruption_is_not_blamed(void)
{
    begin_first_test("echo up; kill -TERM $$");
    wait_for_output();
    g_usleep(100 * 1000);
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    task_cancel(rig.task);
    expect("abcde; cut short, ended");
}

/* A status of 143 is a pass for a CTest test with WILL_FAIL. */
static void pass_on_exit(void *task, const Exit *exit G_GNUC_UNUSED)
{
    end(0, TF__OUTCOME__PASSED, "");
    task_done(task);
    rig.spoke = true;
}

static void test_interruption_is_no_pass(void)
{
    Adapter forgiving = adapter;
    forgiving.exited = pass_on_exit;
    rig.adapter = &forgiving;
    begin_first_test("exit 143");
    wait_for_output();
    task_cancel(rig.task);
    expect("abcde; cut short, ended");
}

static void fail_by_a_childs_death(void)
{
    begin_first_test(NULL);
    take(1);
    end(0, TF__OUTCOME__FAILED, "AssertionError: -15 != 0");
    end(1, TF__OUTCOME__PASSED, "");
    task_done(rig.task);
}

static void test_interrupted_child_is_not_blamed(void)
{
    fail_by_a_childs_death();
    task_cancel(rig.task);
    expect("abcde; 1 passed; cut short, ended");
}

static void test_killed_child_is_blamed(void)
{
    fail_by_a_childs_death();
    expect("abcde; 0 failed; 1 passed; ended");
}

static void test_lone_term_is_blamed(void)
{
    begin_first_test("kill -TERM $$");
    expect("abcde; 0 crashed; ended");
}

static void run_case(void *fixture G_GNUC_UNUSED, const void *test)
{
    ((GTestFunc)test)();
}

static void add(const char *path, GTestFunc test)
{
    g_test_add_vtable(path, 0, (const void *)test, set_up, run_case, tear_down);
}

int main(int argc, char **argv)
{
    if (strcmp(argv[0], KEEPER_NAME) == 0)
        return keeper_main(argc, argv);
    g_test_init(&argc, &argv, NULL);
    add("/task/queue", test_queue);
    add("/task/only", test_only);
    add("/task/rename-and-fixture", test_rename_and_fixture);
    add("/task/only-failures-keep-output", test_only_failures_keep_output);
    add("/task/crash", test_crash);
    add("/task/timeout", test_timeout);
    add("/task/load-limit", test_load_limit);
    add("/task/no-limit-while-waiting", test_no_limit_while_waiting);
    add("/task/clean-exit", test_clean_exit);
    add("/task/silent-load", test_silent_load);
    add("/task/shortcuts", test_shortcuts);
    add("/task/unsplit", test_unsplit_tests_come_together);
    add("/task/spoiler", test_spoiler);
    add("/task/built-in-poison", test_built_in_poison);
    add("/task/own-poison", test_own_poison);
    add("/task/interruption-is-not-blamed", test_interruption_is_not_blamed);
    add("/task/interruption-is-no-pass", test_interruption_is_no_pass);
    add("/task/interrupted-child-is-not-blamed", test_interrupted_child_is_not_blamed);
    add("/task/killed-child-is-blamed", test_killed_child_is_blamed);
    add("/task/lone-term-is-blamed", test_lone_term_is_blamed);
    return g_test_run();
}
