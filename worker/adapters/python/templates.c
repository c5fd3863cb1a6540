#include "worker/adapters/python/templates.h"

#include "proto/journal/journal.h"
#include "proto/util/text.h"
#include "worker/adapters/python/agent.h"

#include <string.h>
#include <sys/stat.h>

enum {
    /* A template that holds PyTorch takes 300 MB. */
    MAX_TEMPLATES = 6,
    MAX_PROJECTS = 8,
    DEFAULT_LOAD_SECONDS = 300,
};

/* The variables that the interpreter and the C library read as they start. */
static const char *const read_at_start[] = {"PYTHON*", "LD_*",   "LC_*",     "LANG*",
                                            "TZ=*",    "HOME=*", "MALLOC_*", "GLIBC_*",
                                            "PATH=*",  "COV*",   NULL};

/* The variables that differ between slots, and that no library reads at its import. Those that
 * choose or share GPUs are among them because a template that has started the driver is never
 * forked. */
static const char *const read_later[] = {"TMPDIR=*",
                                         "TMP=*",
                                         "TEMP=*",
                                         "PWD=*",
                                         "MASTER_PORT=*",
                                         "BACKEND=*",
                                         "WORLD_SIZE=*",
                                         "INIT_METHOD=*",
                                         "TEMP_DIR=*",
                                         "TEST_REPORT_SOURCE_OVERRIDE=*",
                                         "TESTFAN_*",
                                         "*_VISIBLE_DEVICES=*",
                                         "GPU_DEVICE_ORDINAL=*",
                                         "NUM_PARALLEL_PROCS=*",
                                         NULL};

typedef struct {
    PythonTemplates *owner;
    char *key;
    Process *process; /* NULL once it has ended. It is not started again. */
} Template;

struct PythonTemplates {
    const Host *host;
    const char *script;
    Template all[MAX_TEMPLATES + MAX_PROJECTS];
    size_t count, projects, running;
    bool closing;
};

PythonTemplates *python_templates_new(const Host *host, const char *script)
{
    PythonTemplates *templates = g_new0(PythonTemplates, 1);
    templates->host = host;
    templates->script = script;
    return templates;
}

static void free_if_closed(PythonTemplates *templates)
{
    if (!templates->closing || templates->running > 0)
        return;
    for (size_t i = 0; i < templates->count; i++)
        g_free(templates->all[i].key);
    g_free(templates);
}

void python_templates_close(PythonTemplates *templates)
{
    templates->closing = true;
    for (size_t i = 0; i < templates->count; i++)
        if (templates->all[i].process)
            process_kill(templates->all[i].process);
    free_if_closed(templates);
}

/* What goes wrong in a template goes wrong again in the fresh process that replaces it. */
static void on_output(void *data G_GNUC_UNUSED, const char *bytes G_GNUC_UNUSED,
                      size_t length G_GNUC_UNUSED)
{
}

static void on_exited(void *data, const Exit *exit G_GNUC_UNUSED)
{
    Template *template = data;
    template->process = NULL;
    template->owner->running--;
    free_if_closed(template->owner);
}

static bool is_among(const char *const *patterns, const char *variable)
{
    while (*patterns && !text_matches(*patterns, variable))
        patterns++;
    return *patterns != NULL;
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* What `is_heavy` has imported may have read any variable. */
static char *key_of(const char *kind, const char *detail, bool is_heavy, const char *const *env)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (; *env; env++)
        if (is_heavy ? !is_among(read_later, *env) : is_among(read_at_start, *env))
            g_ptr_array_add(words, (void *)*env);
    g_ptr_array_sort(words, compare_words);
    g_ptr_array_add(words, (void *)kind);
    g_ptr_array_add(words, (void *)detail);
    g_ptr_array_add(words, NULL);
    return g_strjoinv("\n", (char **)words->pdata);
}

/* Python makes such an entry absolute as it starts, in the template's folder and not the suite's.
 */
static bool has_relative_path(const char *const *env)
{
    const char *path = g_environ_getenv((char **)env, "PYTHONPATH");
    g_auto(GStrv) entries = g_strsplit(path ? path : "", ":", 0);
    for (char **entry = entries; *entry; entry++)
        if (!g_path_is_absolute(*entry))
            return true;
    return false;
}

/* Takes over `words`, the command line so far. */
static Process *start(Template *template, GPtrArray *words, const char *const *env)
{
    static const ProcessEvents events = {.output = on_output, .exited = on_exited};
    PythonTemplates *templates = template->owner;
    const Tf__Settings *settings = templates->host->setup->settings;

    /* If it hangs, the suites that wait for it have half their time left to start afresh. */
    uint64_t seconds =
        settings->load_timeout_ms ? settings->load_timeout_ms / 2000 : DEFAULT_LOAD_SECONDS;
    g_autofree char *limit = g_strdup_printf("%" G_GUINT64_FORMAT, CLAMP(seconds, 1, G_MAXINT));
    python_agent_add(words, "seconds", limit);
    g_auto(GStrv) argv = python_agent_end(words);

    /* What an import leaves in the temporary folder must outlast any one task. */
    g_autofree char *folder =
        g_strdup_printf("%s/template-%zu", templates->host->scratch, templates->count);
    if (mkdir(folder, 0700) != 0)
        return NULL;
    g_auto(GStrv) own_env = g_environ_setenv(g_strdupv((char **)env), "TMPDIR", folder, TRUE);

    Launch launch = {.argv = (const char *const *)argv,
                     .env = (const char *const *)own_env,
                     .cwd = settings->cwd,
                     .is_template = true};
    templates->running++;
    return process_start(templates->host->loop, &launch, &events, template);
}

static Template *find(PythonTemplates *templates, const char *key)
{
    for (size_t i = 0; i < templates->count; i++)
        if (g_str_equal(templates->all[i].key, key))
            return &templates->all[i];
    return NULL;
}

static Template *add(PythonTemplates *templates, const char *key)
{
    Template *template = &templates->all[templates->count++];
    *template = (Template){.owner = templates, .key = g_strdup(key)};
    return template;
}

Process *python_templates_get(PythonTemplates *templates, const char *kind, const char *flags,
                              const char *const *env)
{
    if (has_relative_path(env))
        return NULL;
    g_autofree char *key = key_of(kind, flags, g_str_equal(kind, "torch"), env);
    Template *template = find(templates, key);
    if (!template && templates->count - templates->projects < MAX_TEMPLATES) {
        const Tf__Settings *settings = templates->host->setup->settings;
        GPtrArray *words = python_agent_command(settings, flags, templates->script, "template");
        python_agent_add(words, "preload", kind);
        template = add(templates, key);
        template->process = start(template, words, env);
    }
    return template ? template->process : NULL;
}

Process *python_templates_get_project(PythonTemplates *templates, const char *root, bool is_module,
                                      const char *const *env)
{
    g_autofree char *key = key_of("project", root, true, env);
    Template *template = find(templates, key);
    if (!template && templates->projects < MAX_PROJECTS) {
        const Tf__Settings *settings = templates->host->setup->settings;
        GPtrArray *words = python_agent_command(settings, NULL, templates->script, "project");
        python_agent_add(words, "root", root);
        python_agent_add(words, "module", is_module ? root : NULL);
        python_agent_add(words, "journal", JOURNAL_FILE_NAME);
        python_agent_add_all(words, "option", settings->framework_args, settings->n_framework_args);
        for (const char *const *pattern = read_later; *pattern; pattern++)
            python_agent_add(words, "slot_variable", *pattern);
        templates->projects++;
        template = add(templates, key);
        template->process = start(template, words, env);
    }
    return template ? template->process : NULL;
}
