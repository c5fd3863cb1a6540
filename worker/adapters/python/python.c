#include "worker/adapters/python/python.h"

#include "proto/outcome.h"
#include "proto/transport/uplink.h"
#include "proto/util/text.h"
#include "worker/adapters/python/agent.h"
#include "worker/adapters/python/cases.h"
#include "worker/adapters/python/discover.h"
#include "worker/adapters/python/host.h"
#include "worker/adapters/python/pipes.h"
#include "worker/adapters/python/protocol.h"

#include <signal.h>
#include <string.h>

/* Enough for the agent to outlast a tenth of a second in which the worker is busy. */
enum { MAX_QUEUED = 4 * PYTHON_BATCH };

/* After a failure the agent waits for the worker's word, and failures come in runs. A rest would
 * delay each by as long as this many empty tests take. */
enum { ALERT_TESTS = 50 };

typedef struct {
    Task *task;
    char token[PYTHON_TOKEN_LENGTH + 1];
    PythonPipes *pipes; /* NULL if they could not be made, or once the agent is cut off. */
    PythonProtocol *protocol;
    uint64_t event_bytes;

    /* The agent's "command" event; NULL before it. */
    char *whole_command, *test_prefix, *test_separator;

    uint32_t shortcuts; /* Those of TEMPLATE and FRAMEWORK that the process takes. */
    bool loaded, load_failed;
    char *first_failure; /* The message of a load that failed with shortcuts, or NULL. */
    uint32_t blamed;     /* And those shortcuts. */
    size_t queued;       /* Tests that were put in the queue, and have not begun. */
    bool told_to_finish;
    bool done;
    unsigned alert_for; /* Tests. Until they have passed, events are read without a rest. */
    const char *garbled;
} PythonTask;

static void feed(void *state)
{
    PythonTask *python = state;
    while (python->pipes && python->loaded && !python->told_to_finish &&
           python->queued + PYTHON_BATCH <= MAX_QUEUED) {
        uint32_t tests[PYTHON_BATCH];
        size_t count = 0;
        while (count < PYTHON_BATCH && task_take(python->task, &tests[count]))
            count++;
        if (count == 0) {
            python->told_to_finish =
                task_is_finished(python->task) &&
                python_pipes_queue(python->pipes, &(uint32_t){PYTHON_FINISH}, 1);
            return;
        }
        if (!python_pipes_queue(python->pipes, tests, count)) {
            while (count > 0)
                task_untake(python->task, tests[--count]);
            return;
        }
        python->queued += count;
    }
}

static void recall(void *state)
{
    PythonTask *python = state;
    uint32_t tests[PYTHON_BATCH];
    bool had_finish = false;
    size_t count;
    while (python->pipes && (count = python_pipes_unqueue(python->pipes, tests)) > 0) {
        for (size_t i = 0; i < count; i++) {
            if (tests[i] == PYTHON_FINISH) {
                had_finish = true;
            } else {
                task_untake(python->task, tests[i]);
                python->queued--;
            }
        }
    }
    if (had_finish)
        python_pipes_queue(python->pipes, &(uint32_t){PYTHON_FINISH}, 1);
}

static void on_output(void *data, const char *bytes, size_t length)
{
    task_output(((PythonTask *)data)->task, bytes, length);
}

static void set_text(char **field, const char *text)
{
    g_free(*field);
    *field = g_strdup(text);
}

static void on_command(void *data, const char *whole, const char *prefix, const char *separator)
{
    PythonTask *python = data;
    set_text(&python->whole_command, whole);
    set_text(&python->test_prefix, prefix);
    set_text(&python->test_separator, separator);
}

static void on_shortcuts(void *data, uint32_t shortcuts)
{
    PythonTask *python = data;
    if (!python->load_failed)
        python->shortcuts = shortcuts;
}

static void on_junit(void *data, const char *path)
{
    PythonTask *python = data;
    if (!python->pipes || task_is_stopping(python->task))
        return;
    python_cases_write(path, task_scratch(python->task));
    python_pipes_go(python->pipes);
}

/* Tells the user that the load worked only without the shortcuts. */
static void blame_shortcuts(const PythonTask *python)
{
    bool forked = python->blamed & TF__SHORTCUT__TEMPLATE;
    bool replaced = python->blamed & TF__SHORTCUT__FRAMEWORK;
    g_autofree char *text =
        g_strdup_printf("%s was loaded again without shortcuts, since it did not load%s%s: %s",
                        task_suite(python->task)->name, forked ? " in a fork of a template" : "",
                        replaced ? " under unittest in pytest's place" : "", python->first_failure);
    task_notice(python->task, text);
}

static void on_loaded(void *data, const Tf__TestList *list, const char *framework)
{
    PythonTask *python = data;
    if (python->load_failed)
        return;
    python->loaded = true;
    if (python->blamed)
        blame_shortcuts(python);
    task_set_shortcuts(python->task, python->shortcuts);
    task_loaded(python->task, list, framework);
}

/* Whether the agent waits for our word before each test and fixture. */
static bool is_watched(const PythonTask *python)
{
    return uplink_is_watching() || task_is_member(python->task);
}

static void proceed(void *state)
{
    const PythonTask *python = state;
    if (is_watched(python) && python->pipes && !task_is_stopping(python->task))
        python_pipes_go(python->pipes);
}

static void on_began(void *data, uint32_t test)
{
    PythonTask *python = data;
    python->queued -= python->queued > 0;
    task_test_began(python->task, test);
    if (!task_wait_for_ranks(python->task))
        proceed(python);
}

static void on_fixture(void *data, uint32_t first, uint32_t count)
{
    task_fixture_began(((PythonTask *)data)->task, first, count);
    proceed(data);
}

static void on_teardown(void *data)
{
    task_teardown_began(((PythonTask *)data)->task);
}

static void on_ended(void *data, uint32_t test, const Tf__Attempt *result)
{
    PythonTask *python = data;
    task_test_ended(python->task, test, result);
    bool fails = outcome_fails(result->outcome, result->strict);
    python->alert_for = fails ? ALERT_TESTS : python->alert_for - (python->alert_for > 0);
    if (fails && python->pipes && !task_is_stopping(python->task))
        python_pipes_go(python->pipes);
}

/* Whether a failure now is of a load that is then made again, and does not count. */
static bool may_load_again(const PythonTask *python)
{
    return !python->loaded && python->shortcuts && !python->blamed &&
           !task_suite(python->task)->runs_on_load;
}

static void on_fault(void *data, const Tf__Attempt *result)
{
    PythonTask *python = data;
    python->load_failed = !python->loaded;
    if (!may_load_again(python))
        task_fault(python->task, result);
    else if (!python->first_failure)
        python->first_failure = g_strdup(result->message);
}

static void on_done(void *data)
{
    ((PythonTask *)data)->done = true;
}

static void on_broken(void *data, const char *reason)
{
    PythonTask *python = data;
    python->garbled = reason;
    g_clear_pointer(&python->pipes, python_pipes_free);
}

static const PythonListener listener = {
    .output = on_output,
    .command = on_command,
    .shortcuts = on_shortcuts,
    .junit = on_junit,
    .loaded = on_loaded,
    .began = on_began,
    .fixture = on_fixture,
    .teardown = on_teardown,
    .ended = on_ended,
    .fault = on_fault,
    .done = on_done,
    .broken = on_broken,
};

/* Returns whether there were any. */
static bool read_events(PythonTask *python)
{
    uint64_t before = python->event_bytes;
    char buffer[64 << 10];
    size_t length = sizeof buffer;
    while (python->pipes && length == sizeof buffer) {
        length = python_pipes_read(python->pipes, buffer, sizeof buffer);
        python->event_bytes = python_protocol_add_events(python->protocol, buffer, length);
    }
    return python->event_bytes > before;
}

/* Delivers the events that have been read, behind all that was printed before them. */
static void deliver(PythonTask *python)
{
    uint64_t bytes = python->event_bytes;
    task_drain_output(python->task);
    python_protocol_deliver(python->protocol, bytes);
}

static void drain(void *state)
{
    read_events(state);
    deliver(state);
}

/* Events are left to gather only while the agent has tests to go on with. */
static void rest(PythonTask *python)
{
    if (python->pipes && python->queued > 0 && python->alert_for == 0 && !is_watched(python))
        python_pipes_rest(python->pipes);
}

static void output(void *state, const char *bytes, size_t length)
{
    PythonTask *python = state;
    /* A test's "begin" is sent before it prints, so it is there by now. */
    bool had_events = read_events(python);
    python_protocol_add_output(python->protocol, bytes, length);
    if (had_events)
        rest(python);
    feed(python);
}

static void on_readable(void *data)
{
    PythonTask *python = data;
    bool had_events = read_events(python);
    deliver(python);
    feed(python);
    if (had_events)
        rest(python);
}

static void launch(PythonTask *python, const char *script, Process *template)
{
    const Tf__Suite *suite = task_suite(python->task);
    const Tf__Settings *settings = task_settings(python->task);
    GPtrArray *words =
        python_agent_command(settings, python_property(suite, "python_flags"), script, "run");
    python_agent_add(words, "path", suite->path);
    python_agent_add(words, "module", suite->module);
    python_agent_add(words, "channel", task_scratch(python->task));
    python_agent_add(words, "token", python->token);
    python_agent_add(words, "framework", settings->framework);
    if (task_is_trial(python->task))
        python_agent_add(words, "trial", "yes");
    if (is_watched(python))
        python_agent_add(words, "watched", "yes");
    uint32_t forgoes = python_host_forgoes(task_shared(python->task), suite);
    if (forgoes & TF__SHORTCUT__FRAMEWORK)
        python_agent_add(words, "forgoes", "framework");
    if (forgoes & TF__SHORTCUT__SPLIT)
        python_agent_add(words, "forgoes", "split");
    python_agent_add_all(words, "arg", suite->args, suite->n_args);
    python_agent_add_all(words, "option", settings->framework_args, settings->n_framework_args);
    for (size_t i = 0; i < suite->n_properties; i++) {
        const Tf__Fact *fact = suite->properties[i];
        g_ptr_array_add(words, g_strconcat("property=", fact->key, "=", fact->value, NULL));
    }
    g_auto(GStrv) argv = python_agent_end(words);
    python->shortcuts = template ? TF__SHORTCUT__TEMPLATE : 0;
    task_launch(python->task, &(Launch){.argv = (const char *const *)argv, .template = template});
}

static void start_agent(PythonTask *python)
{
    Task *task = python->task;
    g_snprintf(python->token, sizeof python->token, "%08x%08x", g_random_int(), g_random_int());
    python->protocol = python_protocol_new(python->token, &listener, python);

    g_autoptr(GError) error = NULL;
    const char *script = python_host_script(task_shared(task), &error);
    if (script)
        python->pipes =
            python_pipes_new(task_loop(task), task_scratch(task), on_readable, python, &error);
    if (python->pipes)
        launch(python, script, python_host_template(task_shared(task), task));
    else
        task_died(task, &(Exit){.problem = error->message});
}

static void forget_agent(PythonTask *python)
{
    g_clear_pointer(&python->pipes, python_pipes_free);
    python_protocol_free(python->protocol);
    g_free(python->whole_command);
    g_free(python->test_prefix);
    g_free(python->test_separator);
    *python = (PythonTask){
        .task = python->task, .first_failure = python->first_failure, .blamed = python->blamed};
}

static void *open_session(Task *task)
{
    PythonTask *python = g_new0(PythonTask, 1);
    python->task = task;
    start_agent(python);
    return python;
}

/* The suite's later tasks on this rank go without them at once, so a hang costs one more limit. */
static void load_without_shortcuts(PythonTask *python, const Exit *exit)
{
    if (!python->first_failure) {
        g_autofree char *how = exit_describe(exit);
        python->first_failure = g_strconcat("the process ", how, NULL);
    }
    python->blamed = python->shortcuts;
    python_host_add_forgoes(task_shared(python->task), task_suite(python->task),
                            TF__SHORTCUT__TEMPLATE | TF__SHORTCUT__FRAMEWORK);
    forget_agent(python);
    start_agent(python);
}

static void exited(void *state, const Exit *exit)
{
    PythonTask *python = state;
    Task *task = python->task;
    python_protocol_finish(python->protocol);
    bool has_spoken = python->event_bytes > 0;
    if (python->shortcuts && exit->problem && !has_spoken && !task_is_stopping(task)) {
        /* The template died, which is no fault of the suite. */
        launch(python, python_host_script(task_shared(task), NULL), NULL);
        return;
    }
    if (may_load_again(python) && !task_is_stopping(task)) {
        load_without_shortcuts(python, exit);
        return;
    }

    bool is_clean = !exit->status && !exit->signal && !exit->timed_out && !exit->problem;
    if (python->load_failed || (python->done && is_clean)) {
        task_done(task);
        return;
    }
    g_autofree char *stack =
        python->garbled ? g_strdup_printf("testfan ended the process, because %s: something wrote "
                                          "to a descriptor of its agent.",
                                          python->garbled)
                        : python_pipes_stack(python->pipes);
    if (stack)
        task_set_stack(task, stack);
    task_died(task, exit);
}

static char *command(void *state, const char *test)
{
    const PythonTask *python = state;
    if (!python->whole_command) {
        g_autofree char *interpreter = text_shell_word(task_settings(python->task)->python);
        g_autofree char *path = text_shell_word(task_suite(python->task)->path);
        return g_strjoin(" ", interpreter, path, NULL);
    }
    /* A runner cannot be asked for "(module)", and unittest not for what has no class. */
    bool is_pytest = g_str_equal(python->test_separator, "::");
    if (!test || !*python->test_prefix || *test == '(' || !(is_pytest || strstr(test, "::")))
        return g_strdup(python->whole_command);
    g_auto(GStrv) parts = g_strsplit(test, "::", 2);
    /* pytest knows a repeated name only without its number. Under unittest, what is repeated was
     * built by the file itself, and its name would give another test. */
    char *number = parts[0] ? strrchr(parts[g_strv_length(parts) - 1], '#') : NULL;
    if (number && number[1 + strspn(number + 1, "0123456789")] == '\0') {
        if (!is_pytest)
            return g_strdup(python->whole_command);
        *number = '\0';
    }
    g_autofree char *name = g_strjoinv(python->test_separator, parts);
    g_autofree char *word = text_shell_word(name);
    return g_strconcat(python->test_prefix, word, NULL);
}

static void free_session(void *state)
{
    PythonTask *python = state;
    forget_agent(python);
    g_free(python->first_failure);
    g_free(python);
}

const Adapter python_adapter = {
    .name = "python",
    .claims = python_discover_claims,
    .discover = python_discover,
    .set_up = python_host_set_up,
    .close = python_host_close,
    .probe = python_host_probe,
    .probe_template = python_host_probe_template,
    .stack_signal = SIGPWR,
    .open = open_session,
    .feed = feed,
    .proceed = proceed,
    .recall = recall,
    .drain = drain,
    .output = output,
    .exited = exited,
    .command = command,
    .free = free_session,
};
