#include "worker/adapters/gtest/flags.h"

#include <string.h>

/* Dropping them works with every version. One that is told --gtest_brief=0 and does not know the
 * flag prints its help instead of testing. */
const char *const gtest_unset[] = {
    "GTEST_BREAK_ON_FAILURE",
    "GTEST_BRIEF",
    "GTEST_FAIL_FAST",
    "GTEST_LIST_TESTS",
    "GTEST_OUTPUT",
    "GTEST_REPEAT",
    "GTEST_SHARD_INDEX",
    "GTEST_SHARD_STATUS_FILE",
    "GTEST_SHUFFLE",
    "GTEST_STREAM_RESULT_TO",
    "GTEST_THROW_ON_FAILURE",
    "GTEST_TOTAL_SHARDS",
    "TESTBRIDGE_TEST_RUNNER_FAIL_FAST",
    NULL,
};

/* What the word gives the flag that has this variable's name: "" for no value, NULL for no match.
 */
static const char *flag_value(const char *word, const char *variable)
{
    size_t length = strlen(variable);
    if (!g_str_has_prefix(word, "--") || g_ascii_strncasecmp(word + 2, variable, length) != 0)
        return NULL;
    const char *rest = word + 2 + length;
    return *rest == '=' ? rest + 1 : *rest ? NULL : rest;
}

static bool is_dropped(const char *word)
{
    for (const char *const *variable = gtest_unset; *variable; variable++)
        if (flag_value(word, *variable))
            return true;
    return false;
}

static void add_words(GPtrArray *argv, char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!is_dropped(words[i]))
            g_ptr_array_add(argv, g_strdup(words[i]));
}

GPtrArray *gtest_flags_argv(const Tf__Suite *suite, const Tf__Settings *settings)
{
    GPtrArray *argv = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(argv, g_strdup(suite->path));
    add_words(argv, settings->framework_args, settings->n_framework_args);
    add_words(argv, suite->args, suite->n_args);
    return argv;
}

bool gtest_flags_run_disabled(const GPtrArray *argv, const char *const *env)
{
    static const char variable[] = "GTEST_ALSO_RUN_DISABLED_TESTS";
    const char *value = g_environ_getenv((char **)env, variable);
    bool on = value && strcmp(value, "0") != 0;
    for (guint i = 1; i < argv->len; i++)
        if ((value = flag_value(argv->pdata[i], variable)))
            on = !*value || !strchr("0fF", *value);
    return on;
}

static void warn_once(Tf__Plan *plan, const char *what)
{
    g_autofree char *warning = g_strdup_printf(
        "%s is ignored: testfan orders, repeats and reports GoogleTest's tests", what);
    for (size_t i = 0; i < plan->n_warnings; i++)
        if (strcmp(plan->warnings[i], warning) == 0)
            return;
    MESSAGE_APPEND(plan, warnings, g_steal_pointer(&warning));
}

void gtest_flags_warn(Tf__Plan *plan)
{
    for (size_t i = 0; i < plan->settings->n_framework_args; i++)
        if (is_dropped(plan->settings->framework_args[i]))
            warn_once(plan, plan->settings->framework_args[i]);
    for (const char *const *variable = gtest_unset; *variable; variable++)
        if (g_getenv(*variable))
            warn_once(plan, *variable);
}
