#include "runner/config/keys.h"

#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "runner/config/words.h"

#include <string.h>

enum { MAX_COUNT = 1000 * 1000 };

static bool is_one_of(const char *word, const char *words)
{
    g_auto(GStrv) list = g_strsplit(words, " ", -1);
    g_autofree char *lower = g_ascii_strdown(word, -1);
    return g_strv_contains((const char *const *)list, lower);
}

static bool parse_count(const char *text, uint32_t min, uint32_t max, uint32_t *count,
                        GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, min, max, &number, NULL))
        return fail(error, "\"%s\" is not a whole number from %u to %u", text, min, max);
    *count = (uint32_t)number;
    return true;
}

static bool parse_switch(const char *text, bool *on, GError **error)
{
    *on = is_one_of(text, "yes true on 1");
    return *on || is_one_of(text, "no false off 0") ||
           fail(error, "\"%s\" is neither \"yes\" nor \"no\"", text);
}

static bool parse_gpu_count(char *text, uint32_t *count)
{
    g_strstrip(text);
    *count = is_one_of(text, "all") ? UINT32_MAX : 0;
    return is_one_of(text, "all none") || parse_count(text, 0, MAX_COUNT, count, NULL);
}

static bool set_gpus(const ConfigEntry *entry, const Target *target, GError **error)
{
    g_auto(GStrv) ends = g_regex_split_simple("-|\\.\\.|–", entry->value, 0, 0);
    guint count = g_strv_length(ends);
    uint32_t least, most;
    if (count < 1 || count > 2 || !parse_gpu_count(ends[0], &least) ||
        !parse_gpu_count(ends[count - 1], &most) || least > most)
        return fail(error,
                    "\"%s\" is not a number of GPUs; try \"none\", \"2\", \"2-4\" or \"all\"",
                    entry->value);
    Tf__Needs *needs = target->suite->needs;
    needs->no_gpu = most == 0;
    needs->gpus = least == UINT32_MAX ? 0 : least;
    needs->gpus_up_to = most > needs->gpus ? most : 0;
    return true;
}

static bool set_cpus(const ConfigEntry *entry, const Target *target, GError **error)
{
    target->suite->needs->cpus_up_to = 0;
    target->suite->pinned = true;
    return parse_count(entry->value, 1, MAX_COUNT, &target->suite->needs->cpus, error);
}

static bool set_ranks(const ConfigEntry *entry, const Target *target, GError **error)
{
    return parse_count(entry->value, 1, MAX_COUNT, &target->suite->needs->ranks, error);
}

static bool set_nodes(const ConfigEntry *entry, const Target *target, GError **error)
{
    return parse_count(entry->value, 1, MAX_COUNT, &target->suite->needs->nodes, error);
}

static bool set_mpiexec(const ConfigEntry *entry, const Target *target, GError **error)
{
    Tf__Suite *suite = target->suite;
    g_auto(GStrv) words = config_words(entry->value, error);
    while (suite->n_mpiexec > 0)
        g_free(suite->mpiexec[--suite->n_mpiexec]);
    for (char **word = words; words && *word; word++)
        MESSAGE_APPEND(suite, mpiexec, g_strdup(*word));
    return words != NULL;
}

static bool set_each(const ConfigEntry *entry, const Target *target, GError **error)
{
    message_set(&target->suite->each, is_one_of(entry->value, "node nodes") ? "node"
                                      : is_one_of(entry->value, "gpu gpus") ? "gpu"
                                                                            : "");
    return *target->suite->each || is_one_of(entry->value, "no none false off") ||
           fail(error, "\"%s\" is not \"node\", \"gpu\" or \"no\"", entry->value);
}

static bool set_memory(const ConfigEntry *entry, const Target *target, GError **error)
{
    return text_parse_memory(entry->value, &target->suite->needs->memory_mb, error);
}

static bool set_exclusive(const ConfigEntry *entry, const Target *target, GError **error)
{
    Tf__Needs *needs = target->suite->needs;
    needs->alone_on_gpus = is_one_of(entry->value, "gpus gpu");
    needs->alone_on_node = is_one_of(entry->value, "node yes true on 1");
    return needs->alone_on_gpus || needs->alone_on_node ||
           is_one_of(entry->value, "no none false off 0") ||
           fail(error, "\"%s\" is not \"gpus\", \"node\" or \"no\"", entry->value);
}

static bool set_split(const ConfigEntry *entry, const Target *target, GError **error)
{
    bool on;
    bool ok = parse_switch(entry->value, &on, error);
    target->suite->no_split = !on;
    return ok;
}

static bool set_process_per_test(const ConfigEntry *entry, const Target *target, GError **error)
{
    bool on;
    bool ok = parse_switch(entry->value, &on, error);
    target->suite->process_per_test = on;
    return ok;
}

static bool set_duration(const ConfigEntry *entry, const Target *target, GError **error)
{
    uint64_t *ms = G_STRUCT_MEMBER_P(target->suite, entry->key->offset);
    return text_parse_duration(entry->value, ms, error);
}

static bool set_retries(const ConfigEntry *entry, const Target *target, GError **error)
{
    target->suite->retries_choice_case = TF__SUITE__RETRIES_CHOICE_RETRIES;
    return parse_count(entry->value, 0, LIMIT_RETRIES, &target->suite->retries, error);
}

static void add_name(char ***list, size_t *count, const char *name)
{
    for (size_t i = 0; i < *count; i++)
        if (strcmp((*list)[i], name) == 0)
            return;
    *list = message_grow(*list, *count, sizeof(char *));
    (*list)[(*count)++] = g_strdup(name);
}

/* Names stand between blanks or commas. A comma among a test's [parameters] is part of the name. */
static bool add_names(char ***list, size_t *count, const char *text, GError **error)
{
    g_auto(GStrv) words = config_words(text, error);
    for (char **word = words; words && *word; word++) {
        g_auto(GStrv) names = g_regex_split_simple(",(?![^[]*])", *word, G_REGEX_RAW, 0);
        for (char **name = names; *name; name++)
            if (*g_strstrip(*name))
                add_name(list, count, *name);
    }
    return words != NULL;
}

static bool set_lock(const ConfigEntry *entry, const Target *target, GError **error)
{
    Tf__Needs *needs = target->suite->needs;
    return add_names(&needs->node_locks, &needs->n_node_locks, entry->value, error);
}

static bool set_run_lock(const ConfigEntry *entry, const Target *target, GError **error)
{
    Tf__Needs *needs = target->suite->needs;
    return add_names(&needs->run_locks, &needs->n_run_locks, entry->value, error);
}

static bool set_after(const ConfigEntry *entry, const Target *target, GError **error)
{
    return add_names(&target->suite->after, &target->suite->n_after, entry->value, error);
}

static bool set_requires(const ConfigEntry *entry, const Target *target, GError **error)
{
    Tf__Suite *suite = target->suite;
    return add_names(&suite->prerequisites, &suite->n_prerequisites, entry->value, error) &&
           add_names(&suite->brings, &suite->n_brings, entry->value, error);
}

static bool set_skip(const ConfigEntry *entry, const Target *target, GError **error)
{
    return add_names(&target->suite->skip, &target->suite->n_skip, entry->value, error);
}

/* `setting` is NAME=VALUE, or NAME to unset it. It replaces an earlier one of that name. */
static bool put_variable(Tf__Suite *suite, const char *setting, GError **error)
{
    size_t length = strcspn(setting, "=");
    if (!config_word_is_variable(setting, length))
        return fail(error, "\"%.*s\" is not the name of a variable", (int)length, setting);
    size_t kept = 0;
    for (size_t i = 0; i < suite->n_env; i++) {
        if (strcspn(suite->env[i], "=") == length && strncmp(suite->env[i], setting, length) == 0)
            g_free(suite->env[i]);
        else
            suite->env[kept++] = suite->env[i];
    }
    suite->n_env = kept;
    MESSAGE_APPEND(suite, env, g_strdup(setting));
    return true;
}

static bool set_variables(const ConfigEntry *entry, const Target *target, GError **error)
{
    g_auto(GStrv) words = config_words(entry->value, error);
    for (char **word = words; words && *word; word++) {
        if (!strchr(*word, '='))
            return fail(error, "\"%s\" is not NAME=VALUE; put a value with spaces in quotes",
                        *word);
        char *last = *word + strlen(*word) - 1;
        if (word[1] && (*last == ',' || *last == ';')) /* As in "A=1, B=2". */
            *last = '\0';
        if (!put_variable(target->suite, *word, error))
            return false;
    }
    return words != NULL;
}

static bool set_env(const ConfigEntry *entry, const Target *target, GError **error)
{
    if (!entry->label)
        return set_variables(entry, target, error);
    g_auto(GStrv) words = config_words(entry->value, error);
    if (!words)
        return false;
    g_autofree char *value = g_strjoinv(" ", words);
    g_autofree char *setting = g_strconcat(entry->label, "=", value, NULL);
    return put_variable(target->suite, setting, error);
}

static bool set_unset(const ConfigEntry *entry, const Target *target, GError **error)
{
    g_auto(GStrv) names = g_strsplit_set(entry->value, ", \t", -1);
    if (strchr(entry->value, '='))
        return fail(error, "\"%s\" is not a list of names", entry->value);
    for (char **name = names; *name; name++)
        if (**name && !put_variable(target->suite, *name, error))
            return false;
    return true;
}

static bool set_args(const ConfigEntry *entry, const Target *target, GError **error)
{
    g_auto(GStrv) words = config_words(entry->value, error);
    for (char **word = words; words && *word; word++)
        MESSAGE_APPEND(target->suite, args, g_strdup(*word));
    return words != NULL;
}

static bool set_cwd(const ConfigEntry *entry, const Target *target, GError **error)
{
    (void)error;
    g_autofree char *joined = g_build_filename(target->folder, entry->value, NULL);
    message_set(&target->suite->cwd, g_path_is_absolute(entry->value) ? entry->value : joined);
    return true;
}

/* Passes the value to the suite's adapter, as a property named like the key. */
static bool set_property(const ConfigEntry *entry, const Target *target, GError **error)
{
    (void)error;
    MESSAGE_APPEND(target->suite, properties, fact_new(entry->key->name, entry->value));
    return true;
}

static bool set_poison(const ConfigEntry *entry, const Target *target, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GRegex) regex = g_regex_new(entry->value, G_REGEX_RAW, 0, &problem);
    if (!regex)
        return fail(error, "\"%s\" is not a regular expression: %s", entry->value,
                    problem->message);
    add_name(&target->settings->poison, &target->settings->n_poison, entry->value);
    return true;
}

#define RULE (SECTION_SUITE | SECTION_COMMAND)
#define LIST .syntax = SYNTAX_WORDS, .repeats = true
#define FIELD(name) .offset = offsetof(Tf__Suite, name)

const Key config_keys[] = {
    {"gpus", RULE, .set = set_gpus, "gpu ngpus num_gpus devices"},
    {"cpus", RULE, .set = set_cpus, "cpu cores threads processors"},
    {"memory", RULE, .set = set_memory, "mem ram memory_mb"},
    {"ranks", RULE, .set = set_ranks, "np n ntasks tasks nprocs procs processes mpi mpi_ranks"},
    {"nodes", RULE, .set = set_nodes, "node nnodes num_nodes hosts"},
    {"mpiexec", RULE, .set = set_mpiexec, "mpirun launcher srun", .syntax = SYNTAX_WORDS},
    {"each", RULE, .set = set_each, "every per foreach for_each on_each"},
    {"exclusive", RULE, .set = set_exclusive, "alone serial alone_on_gpus alone_on_node"},
    {"lock", RULE, .set = set_lock, "node_lock node_locks resource_lock mutex", LIST},
    {"run_lock", RULE, .set = set_run_lock, "global_lock shared_lock", LIST},
    {"after", RULE, .set = set_after, "depends depends_on", LIST},
    {"requires", RULE, .set = set_requires, "needs prerequisites", LIST},
    {"skip", RULE, .set = set_skip, "skip_tests exclude deselect ignore disable", LIST},
    {"split", RULE, .set = set_split, "no_split shard parallel"},
    {"process_per_test", RULE, .set = set_process_per_test, "isolate subprocess fork forked"},
    {"timeout", RULE, .set = set_duration, "test_timeout time_limit limit", FIELD(timeout_ms)},
    {"load_timeout", RULE, .set = set_duration, "import_timeout", FIELD(load_timeout_ms)},
    {"suite_timeout", RULE, .set = set_duration, "total_timeout", FIELD(suite_timeout_ms)},
    {"retries", RULE, .set = set_retries, "retry reruns attempts"},
    {"env", RULE, .set = set_env, "environment environ export setenv", LIST,
     .label = LABEL_OPTIONAL},
    {"unset", RULE, .set = set_unset, "unsetenv unset_env", .repeats = true},
    {"variant", RULE, .set = set_variables, "variants matrix", .syntax = SYNTAX_WORDS,
     .label = LABEL_REQUIRED},
    {"args", RULE, .set = set_args, "arguments options flags", LIST},
    {"cwd", RULE, .set = set_cwd, "dir directory folder workdir working_directory",
     .syntax = SYNTAX_TEXT},
    {"command", SECTION_COMMAND, .set = set_property, "cmd run exec shell script",
     .syntax = SYNTAX_SHELL},
    {"junit", SECTION_COMMAND, .set = set_property, "xml junit_xml report", .syntax = SYNTAX_TEXT},
    {"poison", SECTION_RUN, .set = set_poison, "poison_pattern poison_patterns",
     .syntax = SYNTAX_TEXT, .repeats = true},
    {0},
};

static char *normalise(const char *name)
{
    return g_strdelimit(g_ascii_strdown(name, -1), "- ", '_');
}

const Key *config_key_find(const char *name)
{
    g_autofree char *normal = normalise(name);
    for (const Key *key = config_keys; key->name; key++)
        if (strcmp(key->name, normal) == 0)
            return key;
    return NULL;
}

const Key *config_key_suggest(const char *name)
{
    g_autofree char *normal = normalise(name);
    for (const Key *key = config_keys; key->name; key++)
        if (is_one_of(normal, key->guesses))
            return key;
    for (const Key *key = config_keys; key->name; key++)
        if (text_is_close(normal, key->name))
            return key;
    return NULL;
}
