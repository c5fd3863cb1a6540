#include "worker/adapters/python/discover.h"

#include "proto/journal/journal.h"
#include "proto/util/error.h"
#include "worker/adapters/python/agent.h"
#include "worker/adapters/python/pytorch.h"
#include "worker/process/capture.h"
#include "worker/process/scratch.h"

#include <string.h>

/* Asking PyTorch takes seconds, but minutes on a cold shared file system. */
enum { DEFAULT_LIMIT_MS = 30 * 60 * 1000 };

bool python_discover_claims(const char *path)
{
    return g_str_has_suffix(path, ".py") || g_file_test(path, G_FILE_TEST_IS_DIR);
}

bool python_discover_sees_files(const char *folder)
{
    static const char *const settings[] = {
        "pytest.ini",     ".pytest.ini", "pytest.toml", ".pytest.toml",
        "pyproject.toml", "tox.ini",     "setup.cfg",   NULL};
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        if (g_str_has_suffix(name, ".py") || g_strv_contains(settings, name))
            return true;
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (*name == '.' || !g_file_test(path, G_FILE_TEST_IS_DIR))
            continue;
        /* A link may lead in a circle, so what is behind it is left to discovery. */
        if (g_file_test(path, G_FILE_TEST_IS_SYMLINK) || python_discover_sees_files(path))
            return true;
    }
    return false;
}

static char **command_for(const Tf__Plan *plan, const char *script, const char *key,
                          const char *value)
{
    const Tf__Settings *settings = plan->settings;
    GPtrArray *words = python_agent_command(settings, NULL, script, "discover");
    python_agent_add(words, key, value);
    g_autofree char *tree = g_str_equal(key, "path") ? pytorch_find_tree(value) : NULL;
    python_agent_add(words, "pytorch_tree", tree);
    python_agent_add(words, "run_id", plan->id);
    python_agent_add(words, "cwd", settings->cwd);
    python_agent_add(words, "journal", JOURNAL_FILE_NAME);
    python_agent_add(words, "framework", settings->framework);
    python_agent_add(words, "gpus", settings->gpus);
    python_agent_add_all(words, "option", settings->framework_args, settings->n_framework_args);
    python_agent_add_all(words, "include", settings->include, settings->n_include);
    python_agent_add_all(words, "exclude", settings->exclude, settings->n_exclude);
    python_agent_add_all(words, "run_test_flags", settings->run_test_flags,
                         settings->n_run_test_flags);
    return python_agent_end(words);
}

static Tf__Plan *read_answer(const Capture *capture, const char *python, GError **error)
{
    if (!capture_succeeded(capture, python, error))
        return NULL;
    /* A sitecustomize.py may have printed lines before the agent began. */
    const char *last_line = strrchr(capture->out->str, '\n');
    g_autoptr(json_t) answer = json_loads(last_line ? last_line : capture->out->str, 0, NULL);
    const char *problem = json_string_value(json_object_get(answer, "problem"));
    if (!answer)
        fail(error, "%s gave no list of suites; is it Python 3.6 or later?", python);
    else if (problem)
        fail(error, "%s", problem);
    else
        return message_from_json(&tf__plan__descriptor, answer, error);
    return NULL;
}

/* The length of the longest folder, with its slash, that holds every PATH. */
static size_t common_folder_length(const Tf__Settings *settings)
{
    const char *first = settings->paths[0];
    size_t length = strlen(first);
    for (size_t i = 1; i < settings->n_paths; i++)
        while (strncmp(first, settings->paths[i], length) != 0)
            length--;
    while (length > 0 && first[length - 1] != '/')
        length--;
    return length;
}

/* Names a suite from the folder that all PATHs share. */
static void qualify(Tf__Suite *suite, const Tf__Settings *settings)
{
    if (*suite->module || !g_str_has_suffix(suite->path, ".py"))
        return;
    size_t skipped = MIN(common_folder_length(settings), strlen(suite->path) - strlen(".py"));
    g_autofree char *name = g_strdup(suite->path + skipped);
    name[strlen(name) - strlen(".py")] = '\0';
    message_set(&suite->name, name);
}

/* A file that an earlier PATH has given is left out, and files of one name are told apart. */
static void add_suites(Tf__Plan *plan, Tf__Plan *found)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < plan->n_suites; i++) {
        g_hash_table_add(paths, plan->suites[i]->path);
        g_hash_table_insert(names, g_strdup(plan->suites[i]->name), plan->suites[i]);
    }
    for (size_t i = 0; i < found->n_suites; i++) {
        Tf__Suite *suite = found->suites[i];
        if (*suite->path && g_hash_table_contains(paths, suite->path)) {
            message_free(suite);
            continue;
        }
        Tf__Suite *namesake = g_hash_table_lookup(names, suite->name);
        if (namesake && plan->settings->n_paths > 1) {
            qualify(namesake, plan->settings);
            qualify(suite, plan->settings);
        }
        if (!suite->needs)
            suite->needs = message_new(&tf__needs__descriptor);
        MESSAGE_APPEND(plan, suites, suite);
    }
}

static void merge(Tf__Plan *plan, Tf__Plan *found)
{
    add_suites(plan, found);
    for (size_t i = 0; i < found->n_excluded; i++)
        MESSAGE_APPEND(plan, excluded, found->excluded[i]);
    for (size_t i = 0; i < found->n_warnings; i++)
        MESSAGE_APPEND(plan, warnings, found->warnings[i]);
    found->n_suites = found->n_excluded = found->n_warnings = 0;
    if (found->conventions) {
        message_free(plan->conventions);
        plan->conventions = g_steal_pointer(&found->conventions);
    }
}

static bool ask(Tf__Plan *plan, const char *script, const char *key, const char *value,
                GError **error)
{
    const Tf__Settings *settings = plan->settings;
    g_auto(GStrv) argv = command_for(plan, script, key, value);
    Launch launch = {.argv = (const char *const *)argv, .cwd = settings->cwd};
    g_autoptr(Capture) capture =
        capture_run(&launch, MAX(settings->load_timeout_ms, DEFAULT_LIMIT_MS), error);
    g_autoptr(Tf__Plan) found = capture ? read_answer(capture, settings->python, error) : NULL;
    if (!found) {
        g_prefix_error(error, "%s: ", value);
        return false;
    }
    merge(plan, found);
    return true;
}

static bool discover_in(const char *folder, const char *path, Tf__Plan *plan, GError **error)
{
    g_autofree char *script = python_agent_install(folder, error);
    if (!script)
        return false;
    if (path)
        return ask(plan, script, "path", path, error);
    for (size_t i = 0; i < plan->settings->n_modules; i++)
        if (!ask(plan, script, "module", plan->settings->modules[i], error))
            return false;
    return true;
}

bool python_discover(const char *path, Tf__Plan *plan, GError **error)
{
    if (!python_agent_has_interpreter(plan->settings, error))
        return false;
    uv_loop_t loop;
    int problem = uv_loop_init(&loop);
    if (problem)
        return fail(error, "cannot make an event loop: %s", uv_strerror(problem));
    Scratch *scratch = scratch_new(&loop, error);
    bool found = scratch && discover_in(scratch_path(scratch), path, plan, error);
    if (scratch)
        scratch_close(scratch);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return found;
}
