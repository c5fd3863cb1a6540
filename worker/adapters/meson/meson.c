#include "worker/adapters/meson/meson.h"

#include "proto/util/embedded.h"
#include "proto/util/text.h"
#include "worker/adapters/meson/tap.h"
#include "worker/adapters/parts/single.h"
#include "worker/process/capture.h"
#include "worker/process/scratch.h"

#include <stdlib.h>
#include <unistd.h>

extern const EmbeddedFile meson_files[];

typedef struct {
    Single single;
    GPtrArray *argv; /* Only its NULL, if this machine cannot run the program. */
    char *tap_path;  /* Where its standard output goes, if that is TAP. */
} MesonTask;

static bool meson_claims(const char *path)
{
    g_autofree char *file = g_build_filename(path, "meson-private", "coredata.dat", NULL);
    return g_file_test(file, G_FILE_TEST_IS_REGULAR);
}

/* Meson writes nothing if it has no test. There is no limit, since it may have much to build. */
static Tf__Plan *ask_meson(const char *path, const Tf__Settings *settings, int answer,
                           GError **error)
{
    const char *first[] = {"meson", "runpython", "-c", "exec(sys.argv.pop(1), {})",
                           meson_files[0].text};
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(first); i++)
        g_ptr_array_add(argv, (char *)first[i]);
    for (size_t i = 0; i < settings->n_framework_args; i++)
        g_ptr_array_add(argv, settings->framework_args[i]);
    g_ptr_array_add(argv, NULL);
    Launch launch = {
        .argv = (const char *const *)argv->pdata, .cwd = path, .fds = &answer, .n_fds = 1};
    g_autoptr(Capture) capture = capture_run(&launch, 0, error);
    if (!capture || !capture_succeeded(capture, "meson", error))
        return NULL;
    lseek(answer, 0, SEEK_SET);
    g_autoptr(json_t) json = json_loadfd(answer, 0, NULL);
    return json ? message_from_json(&tf__plan__descriptor, json, error)
                : message_new(&tf__plan__descriptor);
}

static bool meson_discover(const char *path, Tf__Plan *plan, GError **error)
{
    int answer = scratch_nameless_file();
    g_autoptr(Tf__Plan) found = ask_meson(path, plan->settings, answer, error);
    close(answer);
    for (size_t i = 0; found && i < found->n_suites; i++)
        MESSAGE_APPEND(plan, suites, message_copy(found->suites[i]));
    g_prefix_error(error, "cannot build and list the tests of the Meson build in %s: ", path);
    return found != NULL;
}

static const char *property(const MesonTask *meson, const char *key)
{
    const Tf__Suite *suite = task_suite(meson->single.task);
    return fact_find(suite->properties, suite->n_properties, key);
}

static void *meson_open(Task *task)
{
    const Tf__Suite *suite = task_suite(task);
    MesonTask *meson = g_new(MesonTask, 1);
    *meson = (MesonTask){.single = single_new(task), .argv = g_ptr_array_new()};
    for (size_t i = 0; i < suite->n_properties; i++)
        if (g_str_equal(suite->properties[i]->key, "argv"))
            g_ptr_array_add(meson->argv, suite->properties[i]->value);
    for (size_t i = 0; meson->argv->len > 0 && i < suite->n_args; i++)
        g_ptr_array_add(meson->argv, suite->args[i]);
    g_ptr_array_add(meson->argv, NULL);
    single_load(&meson->single, "meson");
    return meson;
}

static void meson_feed(void *state)
{
    MesonTask *meson = state;
    Task *task = meson->single.task;
    if (!single_begin(&meson->single))
        return;
    if (!meson->argv->pdata[0]) {
        single_end(&meson->single, TF__OUTCOME__SKIPPED, "it was built for another machine");
        return;
    }
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    if (g_strcmp0(property(meson, "protocol"), "tap") == 0) {
        meson->tap_path = g_build_filename(task_scratch(task), "tap", NULL);
        char *redirection[] = {"/bin/sh", "-c", "exec \"$@\" >\"$0\"", meson->tap_path};
        for (size_t i = 0; i < G_N_ELEMENTS(redirection); i++)
            g_ptr_array_add(argv, redirection[i]);
    }
    for (guint i = 0; i < meson->argv->len; i++)
        g_ptr_array_add(argv, meson->argv->pdata[i]);
    task_spawn(task, (const char *const *)argv->pdata);
}

static void meson_output(void *state, const char *bytes, size_t length)
{
    single_output(&((MesonTask *)state)->single, bytes, length);
}

static Tf__Outcome judge_tap(const MesonTask *meson, const Exit *exit, char **why)
{
    FILE *stream = fopen(meson->tap_path, "re");
    if (!stream)
        return TF__OUTCOME__ERROR;
    char block[64 << 10];
    for (size_t length; (length = fread(block, 1, sizeof block, stream)) > 0;)
        task_output(meson->single.task, block, length);
    rewind(stream);
    Tf__Outcome outcome = tap_judge(stream, why);
    fclose(stream);
    if (outcome == TF__OUTCOME__FAILED || (!exit->status && !exit->signal))
        return outcome;
    g_clear_pointer(why, g_free);
    return TF__OUTCOME__ERROR;
}

static Tf__Outcome judge_status(const MesonTask *meson, const Exit *exit)
{
    if (exit->signal)
        return TF__OUTCOME__FAILED;
    if (exit->status == strtol(property(meson, "status"), NULL, 10))
        return TF__OUTCOME__PASSED;
    if (exit->status == STATUS_SKIP)
        return TF__OUTCOME__SKIPPED;
    return exit->status == STATUS_HARD_ERROR ? TF__OUTCOME__ERROR : TF__OUTCOME__FAILED;
}

static void meson_exited(void *state, const Exit *exit)
{
    MesonTask *meson = state;
    g_autofree char *why = NULL;
    Tf__Outcome outcome =
        meson->tap_path ? judge_tap(meson, exit, &why) : judge_status(meson, exit);
    if (!why)
        why = single_describe(&meson->single, exit);
    /* To Meson a signal is one way to fail, and so may be what is expected. */
    bool should_fail = property(meson, "should_fail") && !exit->timed_out && !exit->problem;
    if (should_fail && outcome == TF__OUTCOME__FAILED)
        single_end(&meson->single, TF__OUTCOME__XFAILED, why);
    else if (should_fail && outcome == TF__OUTCOME__PASSED)
        single_end(&meson->single, TF__OUTCOME__XPASSED, "it succeeded, and is meant to fail");
    else if (!single_died(&meson->single, exit))
        single_end(&meson->single, outcome, why);
}

static char *meson_command(void *state, const char *test G_GNUC_UNUSED)
{
    return text_shell_command((const char *const *)((MesonTask *)state)->argv->pdata);
}

static void meson_free(void *state)
{
    MesonTask *meson = state;
    g_ptr_array_unref(meson->argv);
    g_free(meson->tap_path);
    single_clear(&meson->single);
    g_free(meson);
}

const Adapter meson_adapter = {
    .name = "meson",
    .claims = meson_claims,
    .discover = meson_discover,
    .open = meson_open,
    .feed = meson_feed,
    .output = meson_output,
    .exited = meson_exited,
    .command = meson_command,
    .free = meson_free,
};
