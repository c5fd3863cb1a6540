#include "worker/adapters/automake/automake.h"

#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "worker/adapters/automake/plan.h"
#include "worker/adapters/parts/answers.h"
#include "worker/adapters/parts/single.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RESULT "(PASS|FAIL|SKIP|XFAIL|XPASS|ERROR)"

typedef struct {
    Single single;
    Answers answers;         /* If the driver may give several results. */
    const char *test, *base; /* As in plan.h. */
    GPtrArray *argv;
    GString *said; /* By make and the driver. The test's own output is in its log. */
} AutomakeTask;

static char *file_of(const AutomakeTask *automake, const char *suffix)
{
    return g_strconcat(task_suite(automake->single.task)->cwd, "/", automake->base, suffix, NULL);
}

static void launch(const AutomakeTask *automake)
{
    /* make runs a test whose log is missing. On a file server, removing that may take a while. */
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    char *removal[] = {"/bin/sh", "-c", "rm -f -- \"$0.log\" \"$0.trs\" && exec \"$@\"",
                       (char *)automake->base};
    for (size_t i = 0; automake->base && i < G_N_ELEMENTS(removal); i++)
        g_ptr_array_add(argv, removal[i]);
    for (guint i = 0; i < automake->argv->len; i++)
        g_ptr_array_add(argv, automake->argv->pdata[i]);
    task_spawn(automake->single.task, (const char *const *)argv->pdata);
}

static void *automake_open(Task *task)
{
    const Tf__Suite *suite = task_suite(task);
    AutomakeTask *automake = g_new(AutomakeTask, 1);
    *automake =
        (AutomakeTask){.single = single_new(task),
                       .answers = answers_new(),
                       .test = fact_find(suite->properties, suite->n_properties, AUTOMAKE_TEST),
                       .base = fact_find(suite->properties, suite->n_properties, AUTOMAKE_BASE),
                       .argv = g_ptr_array_new_with_free_func(g_free),
                       .said = g_string_new(NULL)};
    GPtrArray *argv = automake->argv;
    g_ptr_array_add(argv, g_strdup("make"));
    g_ptr_array_add(argv, automake->base
                              ? g_strconcat(automake->base, ".log", NULL)
                              : g_strdup(automake->test ? "check-TESTS" : "check-local"));
    for (size_t i = 0; i < task_settings(task)->n_framework_args; i++)
        g_ptr_array_add(argv, g_strdup(task_settings(task)->framework_args[i]));
    for (size_t i = 0; i < suite->n_args; i++)
        g_ptr_array_add(argv, g_strdup(suite->args[i]));
    if (automake->test && !automake->base)
        g_ptr_array_add(argv, g_strconcat("TESTS=", automake->test, NULL));
    g_ptr_array_add(argv, NULL);

    if (suite->runs_on_load)
        launch(automake);
    else
        single_load(&automake->single, "automake");
    return automake;
}

static void automake_feed(void *state)
{
    AutomakeTask *automake = state;
    if (single_begin(&automake->single))
        launch(automake);
    answers_feed(&automake->answers, automake->single.task);
}

static void take_output(AutomakeTask *automake, const char *bytes, size_t length)
{
    single_output(&automake->single, bytes, length);
    excerpt_add(&automake->answers.output, bytes, length);
}

static void automake_output(void *state, const char *bytes, size_t length)
{
    AutomakeTask *automake = state;
    if (automake->said->len > LIMIT_LIST_BYTES)
        g_string_erase(automake->said, 0, LIMIT_LIST_BYTES / 2);
    g_string_append_len(automake->said, bytes, (gssize)length);
    if (!automake->base)
        take_output(automake, bytes, length);
}

static void read_log(AutomakeTask *automake)
{
    g_autofree char *path = file_of(automake, ".log");
    FILE *log = fopen(path, "re");
    char block[64 << 10];
    for (size_t length; log && (length = fread(block, 1, sizeof block, log)) > 0;)
        take_output(automake, block, length);
    if (log)
        fclose(log);
}

/* The driver removes the log when it is told to end, so that is read before a time limit. */
static void automake_before_limit(void *state)
{
    if (((AutomakeTask *)state)->base)
        read_log(state);
}

/* Returns the groups of every match, each as a list of strings. */
static GPtrArray *find_all(const char *pattern, const char *text, size_t length)
{
    GPtrArray *found = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autofree char *plain = text_printable(text, (gssize)length);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, plain, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_ptr_array_add(found, g_match_info_fetch_all(match));
    return found;
}

/* Returns the lines such as "FAIL: a.tap 2 - b", with the result and the rest as groups. */
static GPtrArray *find_announced(const AutomakeTask *automake)
{
    g_autofree char *test = g_regex_escape_string(automake->test, -1);
    g_autofree char *pattern = g_strconcat(RESULT ": ", test, "(?| (?:- )?(.*)|())$", NULL);
    return find_all(pattern, automake->said->str, automake->said->len);
}

static GPtrArray *find_recorded(const AutomakeTask *automake)
{
    g_autofree char *path = file_of(automake, ".trs"), *text = NULL;
    size_t length = 0;
    g_file_get_contents(path, &text, &length, NULL);
    return find_all("^\\s*:test-result:\\s*" RESULT, text ? text : "", length);
}

static Tf__Outcome outcome_of(char *const *groups)
{
    static const struct {
        const char *word;
        Tf__Outcome outcome;
    } words[] = {{"PASS", TF__OUTCOME__PASSED},
                 {"FAIL", TF__OUTCOME__FAILED},
                 {"SKIP", TF__OUTCOME__SKIPPED},
                 {"XFAIL", TF__OUTCOME__XFAILED},
                 {"XPASS", TF__OUTCOME__XPASSED}};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_str_equal(groups[1], words[i].word))
            return words[i].outcome;
    return TF__OUTCOME__ERROR;
}

static void add_answers(AutomakeTask *automake, const GPtrArray *recorded)
{
    g_autoptr(GPtrArray) announced = find_announced(automake);
    for (guint i = 0; i < recorded->len; i++) {
        char **line = announced->len == recorded->len ? announced->pdata[i] : NULL;
        g_autofree char *name = line && *line[2] ? g_strdup(line[2]) : g_strdup_printf("%u", i + 1);
        char *directive = strstr(name, " # ");
        if (directive)
            *directive = '\0';
        Tf__Attempt result = TF__ATTEMPT__INIT;
        result.outcome = outcome_of(recorded->pdata[i]);
        result.strict = result.outcome == TF__OUTCOME__XPASSED;
        result.message = line && result.outcome != TF__OUTCOME__PASSED ? line[0] : "";
        answers_add(&automake->answers, name, &result);
    }
    answers_load(&automake->answers, automake->single.task, "automake");
}

/* The plain driver ends the log with the test's status, in which a shell has hidden any signal. */
static void end_with_log(AutomakeTask *automake, Tf__Outcome outcome)
{
    g_autoptr(GString) tail = excerpt_text(&automake->single.tail);
    g_autoptr(GPtrArray) ends = find_all(
        "(?s)\\A(.*?)" RESULT " \\S+ \\(exit status: (\\d+)\\)\\n\\z", tail->str, tail->len);
    char **end = ends->len ? ends->pdata[0] : NULL;
    Exit exit = {.status = end ? (int)strtol(end[3], NULL, 10) : 0};
    if (end) {
        excerpt_clear(&automake->single.tail);
        excerpt_add(&automake->single.tail, end[1], strlen(end[1]));
    }
    if (exit.status > 128 && process_signal_name(exit.status - 128))
        exit = (Exit){.signal = exit.status - 128};
    g_autofree char *why = single_describe(&automake->single, &exit);
    if (outcome != TF__OUTCOME__FAILED || !single_died(&automake->single, &exit))
        single_end(&automake->single, outcome, why);
}

static void end_without_result(AutomakeTask *automake, const Exit *exit)
{
    if (automake->base)
        take_output(automake, automake->said->str, automake->said->len);
    g_autofree char *how = single_describe(&automake->single, exit);
    g_autofree char *problem = g_strconcat("it has no result: make ", how, NULL);
    task_died(automake->single.task, &(Exit){.problem = problem});
}

static void automake_exited(void *state, const Exit *exit)
{
    AutomakeTask *automake = state;
    if (single_died(&automake->single, exit))
        return;
    if (!automake->test) {
        g_autofree char *why = single_describe(&automake->single, exit);
        single_end(&automake->single, exit->status ? TF__OUTCOME__FAILED : TF__OUTCOME__PASSED,
                   why);
        return;
    }
    g_autoptr(GPtrArray) results =
        automake->base ? find_recorded(automake) : find_announced(automake);
    Tf__Outcome last =
        results->len ? outcome_of(results->pdata[results->len - 1]) : TF__OUTCOME__ERROR;
    if (automake->base)
        read_log(automake);
    bool serial_failure =
        !automake->base && (last == TF__OUTCOME__FAILED || last == TF__OUTCOME__XPASSED);
    if (results->len == 0 || (exit->status && !serial_failure))
        end_without_result(automake, exit);
    else if (task_suite(automake->single.task)->runs_on_load)
        add_answers(automake, results);
    else if (automake->base)
        end_with_log(automake, last);
    else
        single_end(&automake->single, last, ((char **)results->pdata[results->len - 1])[0]);
}

static char *automake_command(void *state, const char *test G_GNUC_UNUSED)
{
    const AutomakeTask *automake = state;
    g_autofree char *choice = automake->test ? g_strconcat("TESTS=", automake->test, NULL) : NULL;
    return text_shell_command(
        (const char *[]){"make", choice ? "check-TESTS" : "check-local", choice, NULL});
}

static void automake_free(void *state)
{
    AutomakeTask *automake = state;
    g_ptr_array_unref(automake->argv);
    g_string_free(automake->said, true);
    answers_clear(&automake->answers);
    single_clear(&automake->single);
    g_free(automake);
}

const Adapter automake_adapter = {
    .name = "automake",
    .claims = automake_claims,
    .discover = automake_discover,
    .open = automake_open,
    .feed = automake_feed,
    .output = automake_output,
    .before_limit = automake_before_limit,
    .exited = automake_exited,
    .command = automake_command,
    .free = automake_free,
};
