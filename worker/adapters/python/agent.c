#include "worker/adapters/python/agent.h"

#include "proto/util/embedded.h"
#include "proto/util/error.h"

#include <stdio.h>
#include <sys/stat.h>

extern const EmbeddedFile python_agent_files[];

/* g_file_set_contents would sync each file to disk. */
static bool write_file(const char *folder, const EmbeddedFile *embedded, GError **error)
{
    g_autofree char *path = g_build_filename(folder, embedded->name, NULL);
    g_autofree char *package = g_path_get_dirname(path);
    FILE *file = g_mkdir_with_parents(package, 0700) == 0 ? fopen(path, "we") : NULL;
    if (!file)
        return fail_errno(error, "cannot write %s", path);
    bool written = fwrite(embedded->text, 1, embedded->bytes, file) == embedded->bytes;
    if (fclose(file) != 0 || !written)
        return fail_errno(error, "cannot write %s", path);
    return true;
}

char *python_agent_install(const char *parent, GError **error)
{
    g_autofree char *folder = g_build_filename(parent, "testfan-agent", NULL);
    if (mkdir(folder, 0700) != 0) {
        fail_errno(error, "cannot make %s", folder);
        return NULL;
    }
    for (const EmbeddedFile *file = python_agent_files; file->name; file++)
        if (!write_file(folder, file, error))
            return NULL;
    return g_build_filename(folder, "main.py", NULL);
}

bool python_agent_has_interpreter(const Tf__Settings *settings, GError **error)
{
    return *settings->python ||
           fail(error, "there is no python3 or python on the PATH; name one with --python");
}

GPtrArray *python_agent_command(const Tf__Settings *settings, const char *flags, const char *script,
                                const char *command)
{
    GPtrArray *words = g_ptr_array_new();
    g_ptr_array_add(words, g_strdup(settings->python));
    /* What waits in a buffer would be lost in a crash, or pass for a later test's output. */
    g_ptr_array_add(words, g_strdup("-u"));
    g_auto(GStrv) each = g_strsplit(flags ? flags : "", " ", 0);
    for (char **flag = each; *flag; flag++)
        if (**flag)
            g_ptr_array_add(words, g_strdup(*flag));
    g_ptr_array_add(words, g_strdup(script));
    g_ptr_array_add(words, g_strdup(command));
    if (settings->all_devices)
        python_agent_add(words, "all_devices", "yes");
    return words;
}

void python_agent_add(GPtrArray *words, const char *key, const char *value)
{
    if (value && *value)
        g_ptr_array_add(words, g_strconcat(key, "=", value, NULL));
}

void python_agent_add_all(GPtrArray *words, const char *key, char *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(words, g_strconcat(key, "=", values[i], NULL));
}

char **python_agent_end(GPtrArray *words)
{
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, FALSE);
}
