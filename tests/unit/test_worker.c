/* A whole worker with real Python processes, given orders that a run gives only by chance. */
#include "proto/outcome.h"
#include "worker/process/keeper.h"
#include "worker/worker.h"

#include <signal.h>
#include <string.h>

enum {
    SPLIT = TF__SHORTCUT__SPLIT,
    TEMPLATE = TF__SHORTCUT__TEMPLATE,
    FRAMEWORK = TF__SHORTCUT__FRAMEWORK,
};

typedef struct {
    Tf__Settings settings;
    Tf__Suite *suite;
    Worker *worker;
    GString *trace; /* The replies to the last task, in short. */
    Tf__Attempt *last;
    char *notice;
    bool loaded, ended;
} Rig;

static Rig rig;

static void trace_result(const Tf__Attempt *attempt)
{
    if (attempt->phase != TF__PHASE__TEST)
        g_string_append(rig.trace, attempt->phase == TF__PHASE__LOAD ? " load" : " exit");
    else
        g_string_append_printf(rig.trace, " %u", attempt->test);
    if (attempt->outcome != TF__OUTCOME__PASSED)
        g_string_append_printf(rig.trace, ":%s",
                               attempt->late_skip ? "late" : outcome_name(attempt->outcome));
    message_free(rig.last);
    rig.last = message_copy(attempt);
}

static void on_reply(const Tf__Reply *reply, void *data G_GNUC_UNUSED)
{
    if (reply->kind_case == TF__REPLY__KIND_LOADED) {
        rig.loaded = true;
        g_string_append(rig.trace, reply->loaded->load->framework);
    } else if (reply->kind_case == TF__REPLY__KIND_RESULT) {
        trace_result(reply->result->attempt);
    } else if (reply->kind_case == TF__REPLY__KIND_NOTICE) {
        g_free(rig.notice);
        rig.notice = g_strdup(reply->notice);
    } else if (reply->kind_case == TF__REPLY__KIND_ENDED) {
        rig.ended = true;
        g_assert_false(reply->ended->cut_short);
    }
}

static void start_worker(void)
{
    Tf__Setup setup = TF__SETUP__INIT;
    setup.settings = &rig.settings;
    setup.slots = setup.cpus = 1;
    setup.local_rank = 1; /* The first would warn of the node's unused GPUs. */
    rig.worker = worker_new(uv_default_loop(), on_reply, NULL);
    worker_obey(rig.worker, ORDER(SETUP, setup, &setup));
}

/* Runs a task that is given these tests, a digit for each, and then told to finish. */
static void expect(const char *tests, const char *trace)
{
    static uint32_t id;
    if (!rig.worker)
        start_worker();
    g_string_truncate(rig.trace, 0);
    g_clear_pointer(&rig.notice, g_free);
    rig.loaded = rig.ended = false;
    Tf__Start start = TF__START__INIT;
    start.task = ++id;
    start.cpus = 1;
    start.suite = rig.suite;
    worker_obey(rig.worker, ORDER(START, start, &start));
    while (!rig.loaded && !rig.ended)
        uv_run(uv_default_loop(), UV_RUN_ONCE);

    for (const char *digit = tests; *digit; digit++) {
        Tf__Range range = TF__RANGE__INIT;
        range.first = (uint32_t)g_ascii_digit_value(*digit);
        range.count = 1;
        Tf__Tests assign = TF__TESTS__INIT;
        assign.task = id;
        assign.ranges = (Tf__Range *[]){&range};
        assign.n_ranges = 1;
        worker_obey(rig.worker, ORDER(ASSIGN, assign, &assign));
    }
    worker_obey(rig.worker, ORDER(FINISH, finish, id));
    while (!rig.ended)
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    g_assert_cmpstr(rig.trace->str, ==, trace);
}

static void use(const char *file, const char *runner)
{
    message_free(rig.suite);
    rig.suite = suite_new(file, "python");
    g_autofree char *path = g_test_build_filename(G_TEST_DIST, "tests/fixtures/worker", file, NULL);
    message_set(&rig.suite->path, path);
    MESSAGE_APPEND(rig.suite, properties, fact_new("runner", runner));
}

static void use_script(const char *variable)
{
    use("loads.py", "script");
    MESSAGE_APPEND(rig.suite, properties, fact_new("uses_pytest", "yes"));
    MESSAGE_APPEND(rig.suite, env, g_strdup(variable));
}

static void test_class_is_entered_once(void)
{
    use("classes.py", "unittest");
    expect("1234012", "unittest 1 2 3 4");
    expect("10431", "unittest 1 0 4 3");
    expect("3401", "unittest 3 4 0 1");
    use("classes.py", "pytest");
    expect("1230", "pytest 1 2 3");
    expect("10431", "pytest 1 0 4 3");
}

static void test_module_is_entered_once(void)
{
    use("module.py", "unittest");
    expect("1021", "unittest 1 0 2");
    use("module.py", "pytest");
    expect("1021", "pytest 1 0 2");
}

static void test_scope_is_entered_once(void)
{
    use("pytest/scopes.py", "pytest");
    expect("5410", "pytest 5 4 1");
    expect("0231", "pytest 0 2 3");
    expect("203", "pytest 2 0");
}

static void test_unsplit_tests_may_descend(void)
{
    use("classes.py", "unittest");
    rig.suite->forgoes = SPLIT;
    expect("43210", "unittest 4 3 2 1 0");
    use("pytest/scopes.py", "pytest");
    rig.suite->forgoes = SPLIT;
    expect("543210", "pytest 5 4 3 2 1 0");
}

static void test_late_skips(void)
{
#define SKIPS " 0:late 1:late 2:late 3:late 4:late 5:skipped 6:skipped 7:skipped 8:skipped"
    use("skips.py", "unittest");
    expect("012345678", "unittest" SKIPS);
    use("skips.py", "pytest");
    expect("012345678", "pytest" SKIPS);
    use("pytest/skips.py", "pytest");
    expect("01234", "pytest 0:late 1:late 2:late 3:skipped 4:skipped");
}

static void test_forgoing(void)
{
    use_script("ALWAYS=");
    expect("0", "unittest 0");
    g_assert_cmpuint(rig.last->shortcuts, ==, TEMPLATE | FRAMEWORK);
    rig.suite->forgoes = TEMPLATE;
    expect("0", "unittest 0");
    g_assert_cmpuint(rig.last->shortcuts, ==, FRAMEWORK);
    rig.suite->forgoes = FRAMEWORK;
    expect("0", "pytest 0");
    g_assert_cmpuint(rig.last->shortcuts, ==, TEMPLATE);
}

static void test_load_fails_in_a_fork(void)
{
    use_script("WHEN_FORKED=1 / 0");
    rig.settings.framework = "unittest";
    expect("0", "unittest 0");
    g_assert_cmpuint(rig.last->shortcuts, ==, 0);
    g_assert_cmpstr(rig.notice, ==,
                    "loads.py was loaded again without shortcuts, since it did not load in a fork "
                    "of a template: ZeroDivisionError: division by zero");
    expect("0", "unittest 0");
    g_assert_null(rig.notice);
}

static void test_load_crashes_under_unittest(void)
{
    use_script("UNDER_UNITTEST=os._exit(3)");
    rig.suite->forgoes = TEMPLATE;
    expect("0", "pytest 0");
    g_assert_true(g_str_has_suffix(
        rig.notice, "load under unittest in pytest's place: the process exited with status 3"));
}

static void test_only_the_second_load_counts(void)
{
    use_script("ALWAYS=os._exit(3)");
    expect("", " load:crashed");
    g_assert_cmpmem(rig.last->output.data, rig.last->output.len, "fresh\n", strlen("fresh\n"));
    g_assert_null(rig.notice);
}

static void run_case(const void *test)
{
    const char *python = g_getenv("TEST_PYTHON") ? g_getenv("TEST_PYTHON") : "/usr/bin/python3";
    int status = -1;
    g_spawn_sync(NULL, (char *[]){(char *)python, "-c", "import pytest", NULL}, NULL,
                 G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL, NULL, &status, NULL);
    if (status != 0) {
        g_test_skip("$TEST_PYTHON has no pytest");
        return;
    }
    rig = (Rig){.settings = TF__SETTINGS__INIT, .trace = g_string_new(NULL)};
    rig.settings.python = (char *)python;
    rig.settings.cwd = "/";
    ((GTestFunc)test)();
    worker_close(rig.worker);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    g_string_free(rig.trace, true);
    message_free(rig.suite);
    message_free(rig.last);
    g_free(rig.notice);
}

static void add(const char *path, GTestFunc test)
{
    g_test_add_data_func(path, (const void *)test, run_case);
}

int main(int argc, char **argv)
{
    if (strcmp(argv[0], KEEPER_NAME) == 0)
        return keeper_main(argc, argv);
    signal(SIGPIPE, SIG_IGN);
    g_setenv("PYTHONDONTWRITEBYTECODE", "1", true);
    g_test_init(&argc, &argv, NULL);
    add("/worker/class-is-entered-once", test_class_is_entered_once);
    add("/worker/module-is-entered-once", test_module_is_entered_once);
    add("/worker/scope-is-entered-once", test_scope_is_entered_once);
    add("/worker/unsplit-tests-may-descend", test_unsplit_tests_may_descend);
    add("/worker/late-skips", test_late_skips);
    add("/worker/forgoing", test_forgoing);
    add("/worker/load-fails-in-a-fork", test_load_fails_in_a_fork);
    add("/worker/load-crashes-under-unittest", test_load_crashes_under_unittest);
    add("/worker/only-the-second-load-counts", test_only_the_second_load_counts);
    return g_test_run();
}
