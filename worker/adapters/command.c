#include "worker/adapters/command.h"

#include "proto/outcome.h"
#include "proto/util/error.h"
#include "proto/util/text.h"
#include "reports/read/junit/junit.h"
#include "reports/read/results/names.h"
#include "worker/adapters/parts/answers.h"
#include "worker/adapters/parts/single.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    Single single;
    GPtrArray *argv;
    const char *junit; /* The file's path, or NULL. */
    struct stat old;   /* What was there before; zero if nothing. */
    Answers cases;     /* Those of the file. */
} CommandTask;

static const char *property(const Tf__Suite *suite, const char *key)
{
    return fact_find(suite->properties, suite->n_properties, key);
}

/* A file system may count whole seconds, so a file of the last moments is dated back: only then can
 * the next one be told from it. */
static void note_old_file(CommandTask *command)
{
    enum { RECENT_S = 3 };
    struct stat *old = &command->old;
    if (stat(command->junit, old) != 0 || time(NULL) - old->st_mtime >= RECENT_S)
        return;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = old->st_mtime - RECENT_S}};
    if (utimensat(AT_FDCWD, command->junit, times, 0) == 0)
        old->st_mtim = times[1];
}

static void *command_open(Task *task)
{
    const Tf__Suite *suite = task_suite(task);
    CommandTask *command = g_new0(CommandTask, 1);
    command->single = single_new(task);
    command->cases = answers_new();
    command->argv = g_ptr_array_new();
    g_ptr_array_add(command->argv, "/bin/sh");
    g_ptr_array_add(command->argv, "-c");
    g_ptr_array_add(command->argv, (char *)property(suite, "command"));
    for (size_t i = 0; i < suite->n_args; i++) {
        if (i == 0)
            g_ptr_array_add(command->argv, "sh");
        g_ptr_array_add(command->argv, suite->args[i]);
    }
    g_ptr_array_add(command->argv, NULL);

    command->junit = property(suite, "junit");
    if (command->junit) {
        note_old_file(command);
        task_spawn(task, (const char *const *)command->argv->pdata);
    } else {
        single_load(&command->single, "command");
    }
    return command;
}

static void command_feed(void *state)
{
    CommandTask *command = state;
    Task *task = command->single.task;
    if (!command->junit && single_begin(&command->single))
        task_spawn(task, (const char *const *)command->argv->pdata);
    answers_feed(&command->cases, task);
}

static void command_output(void *state, const char *bytes, size_t length)
{
    CommandTask *command = state;
    single_output(&command->single, bytes, length);
    excerpt_add(&command->cases.output, bytes, length);
}

/* A case keeps the name of its suite in the file, unless that says nothing new. */
static char *name_case(const CommandTask *command, const JunitCase *test)
{
    g_autofree char *file = g_strconcat("/", test->suite, ".xml", NULL);
    bool bare = strcmp(test->suite, UNNAMED_SUITE) == 0 || strcmp(test->suite, test->name) == 0 ||
                strcmp(test->suite, suite_own_name(task_suite(command->single.task))) == 0 ||
                g_str_has_suffix(command->junit, file);
    return bare ? g_strdup(test->name) : g_strconcat(test->suite, "::", test->name, NULL);
}

static void add_case(const JunitCase *test, void *data)
{
    CommandTask *command = data;
    Answers *cases = &command->cases;
    guint count = cases->names->len;
    g_autofree char *name = name_case(command, test);
    if (count > 0 && strcmp(cases->names->pdata[count - 1], name) == 0) { /* It was tried again. */
        g_ptr_array_remove_index(cases->names, count - 1);
        g_ptr_array_remove_index(cases->results, count - 1);
    }
    answers_add(cases, name, test->attempt);
}

static bool read_cases(CommandTask *command, GError **error)
{
    struct stat now;
    if (stat(command->junit, &now) != 0)
        return fail(error, "%s was not written", command->junit);
    if (now.st_ino == command->old.st_ino && now.st_mtime == command->old.st_mtime &&
        now.st_mtim.tv_nsec == command->old.st_mtim.tv_nsec)
        return fail(error, "%s was not written, and is from before", command->junit);
    if (!junit_read_file(command->junit, add_case, command, error))
        return false;
    return command->cases.names->len > 0 || fail(error, "%s has no test case", command->junit);
}

static bool any_case_fails(const CommandTask *command)
{
    for (guint i = 0; i < command->cases.results->len; i++) {
        const Tf__Attempt *result = command->cases.results->pdata[i];
        if (outcome_fails(result->outcome, result->strict))
            return true;
    }
    return false;
}

static void report_fault(CommandTask *command, const Exit *exit, const char *problem)
{
    g_autofree char *ending = single_describe(&command->single, exit);
    g_autofree char *message = g_strdup_printf("%s; the command %s", problem, ending);
    Tf__Attempt fault = TF__ATTEMPT__INIT;
    fault.outcome = exit->signal ? TF__OUTCOME__CRASHED : TF__OUTCOME__ERROR;
    fault.signal = exit->signal;
    fault.message = message;
    g_autoptr(GString) output = excerpt_text(&command->cases.output);
    fault.output = (ProtobufCBinaryData){output->len, (uint8_t *)output->str};
    task_fault(command->single.task, &fault);
}

static void answer_from_file(CommandTask *command, const Exit *exit)
{
    answers_load(&command->cases, command->single.task, "junit");
    if (exit->signal)
        report_fault(command, exit, "the JUnit file may be incomplete");
    else if (exit->status != 0 && exit->status != STATUS_SKIP && !any_case_fails(command))
        report_fault(command, exit, "the JUnit file has no failure");
}

static void answer_with_skip(CommandTask *command, const Exit *exit)
{
    Tf__Attempt skip = TF__ATTEMPT__INIT;
    g_autofree char *message = single_describe(&command->single, exit);
    skip.outcome = TF__OUTCOME__SKIPPED;
    skip.message = message;
    answers_add(&command->cases, suite_own_name(task_suite(command->single.task)), &skip);
    answers_load(&command->cases, command->single.task, "command");
}

static void load_cases(CommandTask *command, const Exit *exit)
{
    Task *task = command->single.task;
    g_autoptr(GError) error = NULL;
    bool has_cases = read_cases(command, &error);
    if (exit->timed_out || exit->problem || (exit->signal && !has_cases)) {
        task_died(task, exit);
    } else if (has_cases) {
        answer_from_file(command, exit);
    } else if (exit->status == STATUS_SKIP) {
        answer_with_skip(command, exit);
    } else {
        report_fault(command, exit, error->message);
        task_done(task);
    }
}

static void command_exited(void *state, const Exit *exit)
{
    CommandTask *command = state;
    if (command->junit) {
        load_cases(command, exit);
    } else if (!single_died(&command->single, exit)) {
        g_autofree char *message = single_describe(&command->single, exit);
        Tf__Outcome outcome = exit->status == 0             ? TF__OUTCOME__PASSED
                              : exit->status == STATUS_SKIP ? TF__OUTCOME__SKIPPED
                                                            : TF__OUTCOME__FAILED;
        single_end(&command->single, outcome, message);
    }
}

static char *command_command(void *state, const char *test)
{
    (void)test;
    return text_shell_command((const char *const *)((CommandTask *)state)->argv->pdata);
}

static void command_free(void *state)
{
    CommandTask *command = state;
    g_ptr_array_unref(command->argv);
    answers_clear(&command->cases);
    single_clear(&command->single);
    g_free(command);
}

const Adapter command_adapter = {
    .name = "command",
    .open = command_open,
    .feed = command_feed,
    .output = command_output,
    .exited = command_exited,
    .command = command_command,
    .free = command_free,
};
