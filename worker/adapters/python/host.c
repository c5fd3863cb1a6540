#include "worker/adapters/python/host.h"

#include "worker/adapters/python/agent.h"
#include "worker/adapters/python/pytorch.h"
#include "worker/adapters/python/templates.h"

#include <unistd.h>

/* PyTorch's run_test.py starts every suite with these. */
#define PYTORCH_FLAGS "-bb"

struct PythonHost {
    const Tf__Setup *setup;
    char *script;
    GError *problem;            /* Why there is no script. */
    PythonTemplates *templates; /* NULL if none may be used. */
    GHashTable *forgoes;        /* By the name of a suite. */
    bool is_for_pytorch;
};

/* Whether the run's settings leave pytest to start the same way for each suite of a project. */
static bool may_fork_projects(const Tf__Settings *settings)
{
    return !g_str_equal(settings->framework, "unittest") && !settings->all_devices;
}

static void start_first_project(const PythonHost *python, const char *const *env)
{
    const Tf__Settings *settings = python->setup->settings;
    if (python->is_for_pytorch || !may_fork_projects(settings))
        return;
    if (settings->n_modules > 0)
        python_templates_get_project(python->templates, settings->modules[0], true, env);
    else if (settings->n_paths > 0 && g_file_test(settings->paths[0], G_FILE_TEST_IS_DIR))
        python_templates_get_project(python->templates, settings->paths[0], false, env);
}

void *python_host_set_up(const Host *host)
{
    const Tf__Settings *settings = host->setup->settings;
    PythonHost *python = g_new0(PythonHost, 1);
    python->setup = host->setup;
    python->forgoes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (python_agent_has_interpreter(settings, &python->problem))
        python->script = python_agent_install(host->scratch, &python->problem);
    for (size_t i = 0; i < settings->n_paths; i++) {
        g_autofree char *tree = pytorch_find_tree(settings->paths[i]);
        python->is_for_pytorch |= tree != NULL;
    }

    if (python->script && !settings->no_preload) {
        python->templates = python_templates_new(host, python->script);
        /* The templates load while rank 0 is still finding the suites. */
        start_first_project(python, host->env);
        python_host_probe_template(python, host->env);
    }
    return python;
}

void python_host_close(void *shared)
{
    PythonHost *python = shared;
    if (python->templates)
        python_templates_close(python->templates);
    g_hash_table_unref(python->forgoes);
    g_clear_error(&python->problem);
    g_free(python->script);
    g_free(python);
}

char **python_host_probe(void *shared)
{
    const PythonHost *python = shared;
    if (!python->script)
        return NULL;
    GPtrArray *words = python_agent_command(python->setup->settings, NULL, python->script, "probe");
    if (python->is_for_pytorch || python->setup->run_has_gpus)
        python_agent_add(words, "torch", "yes");
    return python_agent_end(words);
}

/* Returns the template that most suites will fork from, so that the probe warms it up. */
Process *python_host_probe_template(void *shared, const char *const *env)
{
    PythonHost *python = shared;
    const Tf__Settings *settings = python->setup->settings;
    /* Installed packages fork from templates of their own, in which nothing else can run. */
    if (!python->templates || (settings->n_paths == 0 && may_fork_projects(settings)))
        return NULL;
    return python->is_for_pytorch
               ? python_templates_get(python->templates, "torch", PYTORCH_FLAGS, env)
               : python_templates_get(python->templates, "unittest", "", env);
}

const char *python_host_script(const PythonHost *python, GError **error)
{
    if (!python->script)
        g_propagate_error(error, g_error_copy(python->problem));
    return python->script;
}

const char *python_property(const Tf__Suite *suite, const char *key)
{
    const char *value = fact_find(suite->properties, suite->n_properties, key);
    return value ? value : "";
}

uint32_t python_host_forgoes(const PythonHost *python, const Tf__Suite *suite)
{
    return suite->forgoes | GPOINTER_TO_UINT(g_hash_table_lookup(python->forgoes, suite->name));
}

void python_host_add_forgoes(PythonHost *python, const Tf__Suite *suite, uint32_t shortcuts)
{
    shortcuts |= GPOINTER_TO_UINT(g_hash_table_lookup(python->forgoes, suite->name));
    g_hash_table_insert(python->forgoes, g_strdup(suite->name), GUINT_TO_POINTER(shortcuts));
}

static bool starts_as_its_project(const Tf__Suite *suite, const Tf__Settings *settings)
{
    return may_fork_projects(settings) && g_str_equal(python_property(suite, "runner"), "pytest") &&
           *python_property(suite, "root") && !*python_property(suite, "own_start") &&
           !*python_property(suite, "python_flags") && suite->n_args == 0 &&
           g_str_equal(suite->cwd, settings->cwd);
}

Process *python_host_template(PythonHost *python, const Task *task)
{
    const Tf__Suite *suite = task_suite(task);
    const char *kind = python_property(suite, "preload");
    if (!python->templates || g_str_equal(kind, "no") ||
        python_host_forgoes(python, suite) & TF__SHORTCUT__TEMPLATE)
        return NULL;
    if (access(suite->cwd, X_OK) != 0)
        return NULL; /* The keeper of a fresh process says why. */
    const char *const *env = task_environment(task);
    Process *project = NULL;
    if (starts_as_its_project(suite, python->setup->settings))
        project = python_templates_get_project(python->templates, python_property(suite, "root"),
                                               *suite->module != '\0', env);
    return project ? project
                   : python_templates_get(python->templates, *kind ? kind : "unittest",
                                          python_property(suite, "python_flags"), env);
}
