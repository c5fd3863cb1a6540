/* Processes under keepers, through capture.h. This program is its own keeper. */
#include "worker/process/capture.h"
#include "worker/process/keeper.h"
#include "worker/process/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 60 * 1000 };

#define SHELL(script) ((const char *const[]){"sh", "-c", script, NULL})

static Capture *run(const char *script, uint64_t limit_ms)
{
    g_autoptr(GError) error = NULL;
    Capture *capture = capture_run(&(Launch){.argv = SHELL(script)}, limit_ms, &error);
    g_assert_no_error(error);
    return capture;
}

static void expect_gone(const char *pids, guint count)
{
    g_auto(GStrv) lines = g_strsplit(pids, "\n", -1);
    g_assert_cmpuint(g_strv_length(lines), ==, count + 1);
    for (guint i = 0; i < count; i++)
        g_assert_true(kill((pid_t)strtol(lines[i], NULL, 10), 0) != 0 && errno == ESRCH);
}

static void test_output_and_status(void)
{
    g_autoptr(Capture) capture = run("cat; head -c 300000 /dev/zero; echo oh >&2; exit 3", 0);
    g_assert_cmpuint(capture->out->len, ==, 300000);
    g_autoptr(GError) error = NULL;
    g_assert_false(capture_succeeded(capture, "it", &error));
    g_assert_cmpstr(error->message, ==, "it exited with status 3:\noh");
}

static void test_signal(void)
{
    g_autoptr(Capture) capture = run("kill -SEGV $$", PATIENCE_MS);
    g_autofree char *how = exit_describe(&capture->exit);
    g_assert_cmpstr(how, ==, "was killed by SIGSEGV (Segmentation fault)");
}

static void test_cannot_start(void)
{
    const Launch launches[] = {{.argv = (const char *[]){"/no/such", NULL}},
                               {.argv = SHELL("true"), .cwd = "/no/where"}};
    const char *messages[] = {"cannot run /no/such: No such file or directory",
                              "cannot enter the folder /no/where: No such file or directory"};
    for (size_t i = 0; i < G_N_ELEMENTS(launches); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(capture_run(&launches[i], PATIENCE_MS, &error));
        g_assert_cmpstr(error->message, ==, messages[i]);
    }
}

static void test_limit(void)
{
    g_autoptr(Capture) capture = run("sleep 1000", 1);
    g_assert_true(capture->exit.timed_out);
}

static void test_descendants(void)
{
    g_autoptr(Capture) capture = run("sleep 1000 & echo $!; setsid sleep 1000 & echo $!;"
                                     "(setsid sh -c 'sleep 1000 & echo $!')",
                                     PATIENCE_MS);
    g_assert_true(capture_succeeded(capture, "it", NULL));
    expect_gone(capture->out->str, 3);
}

static void test_keeper_survives_signals(void)
{
    g_autoptr(Capture) capture =
        run("for s in TERM INT USR1 HUP; do kill -$s $PPID; done; cat /proc/$PPID/comm; exit 4",
            PATIENCE_MS);
    g_assert_cmpint(capture->exit.status, ==, 4);
    g_assert_cmpstr(capture->out->str, ==, KEEPER_NAME "\n");
}

static void test_keeper_killed(void)
{
    g_autoptr(Capture) capture =
        run("setsid sleep 1000 & echo $!; kill -KILL $PPID; exec sleep 1000", PATIENCE_MS);
    g_assert_cmpint(capture->exit.signal, ==, SIGKILL);
    g_assert_false(capture->exit.timed_out);
    expect_gone(capture->out->str, 1);
}

static void test_clean_start(void)
{
    int leaked = open("/dev/null", O_RDONLY), given = open("/dev/null", O_RDONLY);
    int high = fcntl(leaked, F_DUPFD, 50);
    signal(SIGPIPE, SIG_IGN);
    const char *script = "ls /proc/$$/fd; ulimit -c; pwd; echo $A$HOME;"
                         "exec grep -cE '^Sig(Blk|Ign):.*0{7}$' /proc/self/status";
    Launch launch = {.argv = SHELL(script),
                     .env = (const char *[]){"A=b", "PATH=/usr/bin:/bin", NULL},
                     .cwd = "/",
                     .fds = &given,
                     .n_fds = 1};
    g_autoptr(Capture) capture = capture_run(&launch, PATIENCE_MS, NULL);
    g_assert_cmpstr(capture->out->str, ==, "0\n1\n2\n3\n0\n/\nb\n2\n");
    close(leaked);
    close(given);
    close(high);
}

typedef struct {
    Process *process;
    GString *output;
    Exit exit;
} Watched;

static void stop_on_output(void *data, const char *bytes, size_t length)
{
    Watched *watched = data;
    g_string_append_len(watched->output, bytes, (gssize)length);
    process_stop(watched->process);
}

static void note_exit(void *data, const Exit *exit)
{
    ((Watched *)data)->exit = *exit;
}

static const ProcessEvents stopping = {.output = stop_on_output, .exited = note_exit};

static void test_term_then_kill(void)
{
    const char *script = "trap 'echo warned' TERM; echo up; while :; do sleep 0.1; done 2>&-";
    Watched watched = {.output = g_string_new(NULL)};
    watched.process =
        process_start(uv_default_loop(), &(Launch){.argv = SHELL(script)}, &stopping, &watched);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    g_assert_cmpstr(watched.output->str, ==, "up\nwarned\n");
    g_assert_cmpint(watched.exit.signal, ==, SIGKILL);
    g_string_free(watched.output, true);
}

static void test_template_that_ends(void)
{
    Watched template = {0}, forked = {0};
    Launch launch = {.argv = SHELL("exit 1"), .is_template = true};
    launch.template = process_start(uv_default_loop(), &launch, &stopping, &template);
    launch.is_template = false;
    process_start(uv_default_loop(), &launch, &stopping, &forked);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    g_assert_cmpint(template.exit.status, ==, 1);
    g_assert_nonnull(forked.exit.problem);
}

static void test_scratch(void)
{
    g_autofree char *outside = g_dir_make_tmp(NULL, NULL);
    Scratch *scratch = scratch_new(uv_default_loop(), NULL);
    g_autofree char *path = g_strdup(scratch_path(scratch));
    g_autofree char *script =
        g_strdup_printf("cd '%s' && mkdir -p a/b '%s/kept' && ln -s '%s' a/link && chmod 0 a/b a",
                        path, outside, outside);
    g_autoptr(Capture) capture = run(script, PATIENCE_MS);
    g_assert_true(capture_succeeded(capture, "it", NULL));
    scratch_close(scratch);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    g_assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
    g_assert_cmpint(rmdir(outside), !=, 0);
    g_assert_true(scratch_remove(outside));
}

static void *cancel_soon(void *unused G_GNUC_UNUSED)
{
    g_usleep(100 * 1000);
    capture_cancel_all();
    return NULL;
}

static void test_cancel(void)
{
    GThread *thread = g_thread_new("cancel", cancel_soon, NULL);
    g_assert_null(capture_run(&(Launch){.argv = SHELL("sleep 1000")}, 0, NULL));
    g_thread_join(thread);
}

int main(int argc, char **argv)
{
    if (strcmp(argv[0], KEEPER_NAME) == 0)
        return keeper_main(argc, argv);
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/process/output-and-status", test_output_and_status);
    g_test_add_func("/process/signal", test_signal);
    g_test_add_func("/process/cannot-start", test_cannot_start);
    g_test_add_func("/process/limit", test_limit);
    g_test_add_func("/process/descendants", test_descendants);
    g_test_add_func("/process/keeper-survives-signals", test_keeper_survives_signals);
    g_test_add_func("/process/keeper-killed", test_keeper_killed);
    g_test_add_func("/process/clean-start", test_clean_start);
    g_test_add_func("/process/term-then-kill", test_term_then_kill);
    g_test_add_func("/process/template-that-ends", test_template_that_ends);
    g_test_add_func("/process/scratch", test_scratch);
    g_test_add_func("/process/cancel", test_cancel); /* Last, because it lasts. */
    return g_test_run();
}
