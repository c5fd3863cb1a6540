#include "worker/adapters/ctest/ctest.h"

#include "proto/util/error.h"
#include "proto/util/text.h"
#include "worker/adapters/ctest/plan.h"
#include "worker/adapters/ctest/regex.h"
#include "worker/adapters/ctest/setup.h"
#include "worker/adapters/parts/single.h"
#include "worker/process/capture.h"

#include <stdlib.h>
#include <string.h>

enum { LIST_LIMIT_MS = 30 * 60 * 1000 }; /* Listing may run every test program of the project. */

typedef struct {
    const Tf__Fact *property;
    CtestRegex *regex; /* NULL if it is malformed. */
} OutputRule;

/* What the tests of one worker share. */
typedef struct {
    char *tmpdir;      /* "TMPDIR=...": a folder that linked tests share, whatever their slots. */
    GPtrArray *setups; /* The set-up tests that passed. */
} Shared;

typedef struct {
    Single single;
    const Tf__Suite *suite;
    GString *listing;   /* While CTest is asked again for the command. */
    GPtrArray *argv;    /* Empty if there is no program. */
    GPtrArray *changes; /* To the environment. */
    CtestSetup *setup;  /* While the set-up of a fixture runs. */
    GArray *patterns;
    size_t returns; /* Carriage returns that the patterns have not seen yet. */
    bool line_open;
} Ctest;

static bool ctest_claims(const char *path)
{
    g_autofree char *file = g_build_filename(path, "CTestTestfile.cmake", NULL);
    return g_file_test(file, G_FILE_TEST_IS_REGULAR);
}

static bool ctest_discover(const char *path, Tf__Plan *plan, GError **error)
{
    g_autoptr(GPtrArray) argv = ctest_lister(plan->settings);
    const Launch launch = {.argv = (const char *const *)argv->pdata, .cwd = path};
    g_autoptr(Capture) capture = capture_run(&launch, LIST_LIMIT_MS, error);
    bool listed = capture && capture_succeeded(capture, "ctest", error);
    g_autoptr(json_t) tests = listed ? ctest_parse_listing(capture->out->str, error) : NULL;
    if (tests)
        ctest_plan(path, tests, plan);
    else
        g_prefix_error(error, "cannot list the tests of the CMake build in %s: ", path);
    return tests != NULL;
}

static void *ctest_set_up(const Host *host)
{
    Shared *shared = g_new0(Shared, 1);
    shared->tmpdir = g_strconcat("TMPDIR=", host->scratch, "/ctest", NULL);
    shared->setups = g_ptr_array_new_with_free_func(ctest_setup_free);
    return shared;
}

static void ctest_close(void *data)
{
    Shared *shared = data;
    g_ptr_array_unref(shared->setups);
    g_free(shared->tmpdir);
    g_free(shared);
}

static const char *property(const Ctest *ctest, const char *key)
{
    return fact_find(ctest->suite->properties, ctest->suite->n_properties, key);
}

static void load(Ctest *ctest)
{
    for (size_t i = 0; ctest->argv->len > 0 && i < ctest->suite->n_args; i++)
        g_ptr_array_add(ctest->argv, g_strdup(ctest->suite->args[i]));
    g_ptr_array_add(ctest->argv, NULL);
    single_load(&ctest->single, "ctest");
}

/* The program that was missing when the run began may have been built by another test. */
static void list_again(Ctest *ctest)
{
    g_autoptr(GPtrArray) argv = ctest_lister(task_settings(ctest->single.task));
    g_autoptr(GString) pattern = g_string_new("^");
    for (const char *c = property(ctest, CTEST_NAME); *c; c++)
        g_string_append_printf(pattern, "\\%c", *c);
    g_ptr_array_insert(argv, argv->len - 1, "-R");
    g_ptr_array_insert(argv, argv->len - 1, g_string_append_c(pattern, '$')->str);
    ctest->listing = g_string_new(NULL);
    task_launch(ctest->single.task, &(Launch){.argv = (const char *const *)argv->pdata,
                                              .cwd = property(ctest, CTEST_FOLDER)});
}

static void take_listing(Ctest *ctest)
{
    g_autoptr(GString) listing = g_steal_pointer(&ctest->listing);
    g_autoptr(json_t) tests = ctest_parse_listing(listing->str, NULL);
    json_t *command = NULL;
    guint namesakes = 0;
    for (size_t i = 0; i < json_array_size(tests); i++) {
        json_t *test = json_array_get(tests, i);
        const char *name = json_string_value(json_object_get(test, "name"));
        if (g_strcmp0(name, property(ctest, CTEST_NAME)) == 0)
            command = namesakes++ ? NULL : json_object_get(test, "command");
    }
    for (size_t i = 0; i < json_array_size(command); i++)
        g_ptr_array_add(ctest->argv, g_strdup(json_string_value(json_array_get(command, i))));
    load(ctest);
}

static void pattern_clear(void *pattern)
{
    g_clear_pointer(&((OutputRule *)pattern)->regex, ctest_regex_free);
}

static void *ctest_open(Task *task)
{
    Ctest *ctest = g_new0(Ctest, 1);
    ctest->single = single_new(task);
    ctest->suite = task_suite(task);
    ctest->argv = g_ptr_array_new_with_free_func(g_free);
    ctest->changes = g_ptr_array_new_with_free_func(g_free);
    ctest->patterns = g_array_new(false, false, sizeof(OutputRule));
    g_array_set_clear_func(ctest->patterns, pattern_clear);
    for (size_t i = 0; i < ctest->suite->n_properties; i++) {
        const Tf__Fact *fact = ctest->suite->properties[i];
        if (strcmp(fact->key, CTEST_ARGV) == 0)
            g_ptr_array_add(ctest->argv, g_strdup(fact->value));
        else if (g_str_has_suffix(fact->key, "_REGULAR_EXPRESSION"))
            g_array_append_vals(ctest->patterns, &(OutputRule){fact, ctest_regex_new(fact->value)},
                                1);
    }
    if (property(ctest, CTEST_NAME) && !property(ctest, "DISABLED"))
        list_again(ctest);
    else
        load(ctest);
    return ctest;
}

/* The value that an operation of ENVIRONMENT_MODIFICATION leaves in *value; NULL is unset. */
static bool operate(const char *operation, const char *operand, const char *original, char **value)
{
    static const char *const lists[][2] = {
        {"string_", ""}, {"path_list_", ":"}, {"cmake_list_", ";"}};
    g_autofree char *old = g_steal_pointer(value);
    if (strcmp(operation, "set") == 0 || strcmp(operation, "reset") == 0) {
        *value = g_strdup(*operation == 's' ? operand : original);
        return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        if (!g_str_has_prefix(operation, lists[i][0]))
            continue;
        const char *side = operation + strlen(lists[i][0]);
        const char *separator = old && *old ? lists[i][1] : "";
        if (strcmp(side, "append") == 0)
            *value = g_strconcat(old ? old : "", separator, operand, NULL);
        else if (strcmp(side, "prepend") == 0)
            *value = g_strconcat(operand, separator, old, NULL);
    }
    return *value || strcmp(operation, "unset") == 0;
}

/* Removes the change so far to a variable, and returns the value that it gave; else `original`. */
static char *take_value(GPtrArray *changes, const char *name, const char *original)
{
    size_t length = strlen(name);
    for (guint i = 0; i < changes->len; i++) {
        const char *change = changes->pdata[i];
        if (strcspn(change, "=") == length && g_str_has_prefix(change, name)) {
            char *value = change[length] ? g_strdup(change + length + 1) : NULL;
            g_ptr_array_remove_index(changes, i);
            return value;
        }
    }
    return g_strdup(original);
}

/* Applies one "NAME=OPERATION:OPERAND", on top of the changes so far. */
static bool modify(Ctest *ctest, const char *modification, GError **error)
{
    const char *equals = strchr(modification, '=');
    const char *colon = equals ? strchr(equals, ':') : NULL;
    if (colon) {
        g_autofree char *name = g_strndup(modification, equals - modification);
        g_autofree char *operation = g_strndup(equals + 1, colon - equals - 1);
        const char *original =
            g_environ_getenv((char **)task_environment(ctest->single.task), name);
        g_autofree char *value = take_value(ctest->changes, name, original);
        if (operate(operation, colon + 1, original, &value)) {
            g_ptr_array_add(ctest->changes, g_strconcat(name, value ? "=" : NULL, value, NULL));
            return true;
        }
    }
    return fail(error, "ENVIRONMENT_MODIFICATION has no such operation: %s", modification);
}

/* Each requirement gets a GPU of its own, whose id is its place among those that the test sees. In
 * a run without GPUs there are no variables, as under a CTest that was told of no resources. */
static bool assign_resources(Ctest *ctest, GError **error)
{
    const Tf__Suite *suite = ctest->suite;
    unsigned groups = 0, used = 0, gpus = task_count_gpus(ctest->single.task);
    for (size_t i = 0; gpus > 0 && i < suite->n_properties; i++) {
        if (strcmp(suite->properties[i]->key, CTEST_GROUP) != 0)
            continue;
        g_auto(GStrv) words = g_strsplit(suite->properties[i]->value, " ", -1);
        g_autofree char *type = g_ascii_strup(words[0], -1);
        GString *ids = g_string_new(NULL);
        g_string_printf(ids, "CTEST_RESOURCE_GROUP_%u_%s=", groups, type);
        for (char **slots = words + 1; *slots; slots++)
            g_string_append_printf(ids, "id:%u,slots:%s%s", used++, *slots, slots[1] ? ";" : "");
        g_ptr_array_add(ctest->changes, g_string_free(ids, false));
        g_ptr_array_add(ctest->changes,
                        g_strdup_printf("CTEST_RESOURCE_GROUP_%u=%s", groups++, words[0]));
    }
    if (groups > 0)
        g_ptr_array_add(ctest->changes, g_strdup_printf("CTEST_RESOURCE_GROUP_COUNT=%u", groups));
    return used <= gpus ||
           fail(error, "its RESOURCE_GROUPS need %u GPUs, and it could get %u", used, gpus);
}

static bool prepare(Ctest *ctest, GError **error)
{
    const Tf__Suite *suite = ctest->suite;
    if (!assign_resources(ctest, error))
        return false;
    for (size_t i = 0; i < suite->n_properties; i++) {
        const Tf__Fact *fact = suite->properties[i];
        if (strcmp(fact->key, "ENVIRONMENT_MODIFICATION") == 0 &&
            !modify(ctest, fact->value, error))
            return false;
        if (strcmp(fact->key, "REQUIRED_FILES") != 0)
            continue;
        g_autofree char *joined = g_build_filename(suite->cwd, fact->value, NULL);
        if (!g_file_test(g_path_is_absolute(fact->value) ? fact->value : joined,
                         G_FILE_TEST_EXISTS))
            return fail(error, "a required file is missing: %s", fact->value);
    }
    return ctest->argv->pdata[0] ||
           fail(error, "CTest cannot find the test's executable; has it been built?");
}

/* CTest searches whole lines: a NUL ends one too, and carriage returns at the end are dropped. */
static void search(Ctest *ctest, const char *bytes, size_t length)
{
    g_autoptr(GString) text = g_string_sized_new(length);
    for (size_t i = 0; i < length; i++) {
        ctest->line_open = bytes[i] != '\n' && bytes[i] != '\0';
        if (bytes[i] == '\r') {
            ctest->returns++;
            continue;
        }
        for (; ctest->line_open && ctest->returns > 0; ctest->returns--)
            g_string_append_c(text, '\r');
        ctest->returns = 0;
        g_string_append_c(text, ctest->line_open ? bytes[i] : '\n');
    }
    for (guint i = 0; i < ctest->patterns->len; i++) {
        CtestRegex *regex = g_array_index(ctest->patterns, OutputRule, i).regex;
        if (regex)
            ctest_regex_feed(regex, text->str, text->len);
    }
}

static void ctest_output(void *state, const char *bytes, size_t length)
{
    Ctest *ctest = state;
    if (ctest->listing) {
        g_string_append_len(ctest->listing, bytes, length);
        return;
    }
    single_output(&ctest->single, bytes, length);
    if (ctest->patterns->len > 0)
        search(ctest, bytes, length);
}

static void launch(Ctest *ctest)
{
    Task *task = ctest->single.task;
    const Shared *shared = task_shared(task);
    bool shares_tmpdir = property(ctest, CTEST_LINKED) != NULL;
    for (size_t i = 0; i < ctest->suite->n_env; i++)
        shares_tmpdir &= !g_str_has_prefix(ctest->suite->env[i], "TMPDIR=");
    g_autoptr(GPtrArray) env = g_ptr_array_new();
    if (shares_tmpdir && g_mkdir_with_parents(strchr(shared->tmpdir, '=') + 1, 0700) == 0)
        g_ptr_array_add(env, shared->tmpdir);
    for (guint i = 0; i < ctest->changes->len; i++)
        g_ptr_array_add(env, ctest->changes->pdata[i]);
    g_ptr_array_add(env, NULL);

    const Launch test = {.argv = (const char *const *)ctest->argv->pdata,
                         .env = (const char *const *)env->pdata,
                         .lingers = ctest->patterns->len > 0};
    if (property(ctest, "FIXTURES_SETUP"))
        ctest->setup = ctest_setup_launch(task, &test, ctest_output, ctest);
    if (!ctest->setup)
        task_launch(task, &test);
}

static void ctest_feed(void *state)
{
    Ctest *ctest = state;
    g_autoptr(GError) error = NULL;
    if (!single_begin(&ctest->single))
        return;
    /* A second clean-up would not find what the fixture's tests left for the first. */
    if (property(ctest, "FIXTURES_CLEANUP"))
        task_teardown_began(ctest->single.task);
    if (property(ctest, "DISABLED"))
        single_end(&ctest->single, TF__OUTCOME__SKIPPED, "disabled");
    else if (!prepare(ctest, &error))
        single_end(&ctest->single, TF__OUTCOME__ERROR, error->message);
    else
        launch(ctest);
}

/* A sentence on the first pattern of this property that the output has, or NULL. */
static char *describe_match(const Ctest *ctest, const char *key)
{
    for (guint i = 0; i < ctest->patterns->len; i++) {
        const OutputRule *pattern = &g_array_index(ctest->patterns, OutputRule, i);
        if (strcmp(pattern->property->key, key) == 0 && pattern->regex &&
            ctest_regex_found(pattern->regex))
            return g_strdup_printf("the output matches %s \"%s\"", key, pattern->property->value);
    }
    return NULL;
}

/* Why the test went wrong, WILL_FAIL apart; NULL if it did not. */
static char *describe_failure(const Ctest *ctest, const Exit *exit)
{
    char *forbidden = describe_match(ctest, "FAIL_REGULAR_EXPRESSION");
    if (forbidden)
        return forbidden;
    const char *required = property(ctest, "PASS_REGULAR_EXPRESSION");
    if (!required)
        return exit->status ? single_describe(&ctest->single, exit) : NULL;
    g_autofree char *found = describe_match(ctest, "PASS_REGULAR_EXPRESSION");
    return found ? NULL
                 : g_strdup_printf("the output does not match PASS_REGULAR_EXPRESSION \"%s\"",
                                   required);
}

static void judge(Ctest *ctest, const Exit *exit)
{
    if (ctest->line_open)
        search(ctest, "\n", 1);
    const char *code = property(ctest, "SKIP_RETURN_CODE");
    g_autofree char *skip = code && strtol(code, NULL, 10) == exit->status
                                ? single_describe(&ctest->single, exit)
                                : describe_match(ctest, "SKIP_REGULAR_EXPRESSION");
    g_autofree char *failure = describe_failure(ctest, exit);
    bool will_fail = property(ctest, "WILL_FAIL") != NULL;
    if (ctest->setup && (skip || will_fail == (failure != NULL))) {
        const Shared *shared = task_shared(ctest->single.task);
        g_ptr_array_add(shared->setups, g_steal_pointer(&ctest->setup));
    }
    if (skip)
        single_end(&ctest->single, TF__OUTCOME__SKIPPED, skip);
    else if (will_fail)
        single_end(&ctest->single, failure ? TF__OUTCOME__PASSED : TF__OUTCOME__FAILED,
                   "it succeeded, and has WILL_FAIL");
    else
        single_end(&ctest->single, failure ? TF__OUTCOME__FAILED : TF__OUTCOME__PASSED, failure);
}

static void ctest_exited(void *state, const Exit *exit)
{
    Ctest *ctest = state;
    if (ctest->setup)
        ctest_setup_detach(ctest->setup);
    if (ctest->listing)
        take_listing(ctest);
    else if (!single_died(&ctest->single, exit))
        judge(ctest, exit);
}

static char *ctest_command(void *state, const char *test)
{
    (void)test;
    const Ctest *ctest = state;
    if (ctest->argv->len == 0 || !ctest->argv->pdata[0])
        return text_shell_command((const char *[]){"ctest", "--test-dir",
                                                   property(ctest, CTEST_FOLDER), "-R",
                                                   property(ctest, CTEST_NAME), NULL});
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    guint n_unset = 0; /* Options come first. */
    for (guint i = 0; i < ctest->changes->len; i++) {
        bool unset = !strchr(ctest->changes->pdata[i], '=');
        if (unset)
            g_ptr_array_insert(words, n_unset++, "-u");
        g_ptr_array_insert(words, unset ? n_unset++ : words->len, ctest->changes->pdata[i]);
    }
    if (words->len > 0)
        g_ptr_array_insert(words, 0, "env");
    for (guint i = 0; i < ctest->argv->len; i++)
        g_ptr_array_add(words, ctest->argv->pdata[i]);
    return text_shell_command((const char *const *)words->pdata);
}

static void ctest_free(void *state)
{
    Ctest *ctest = state;
    if (ctest->listing)
        g_string_free(ctest->listing, true);
    g_clear_pointer(&ctest->setup, ctest_setup_free);
    g_ptr_array_unref(ctest->argv);
    g_ptr_array_unref(ctest->changes);
    g_array_unref(ctest->patterns);
    single_clear(&ctest->single);
    g_free(ctest);
}

const Adapter ctest_adapter = {
    .name = "ctest",
    .claims = ctest_claims,
    .discover = ctest_discover,
    .set_up = ctest_set_up,
    .close = ctest_close,
    .open = ctest_open,
    .feed = ctest_feed,
    .output = ctest_output,
    .exited = ctest_exited,
    .command = ctest_command,
    .free = ctest_free,
};
