#include "worker/process/procfs.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

char **procfs_read_words(const char *path)
{
    GPtrArray *words = g_ptr_array_new();
    g_autofree char *text = NULL;
    size_t bytes = 0;
    if (g_file_get_contents(path, &text, &bytes, NULL))
        for (const char *word = text; word < text + bytes; word += strlen(word) + 1)
            g_ptr_array_add(words, g_strdup(word));
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, false);
}

char **procfs_words(pid_t pid, const char *file)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    return procfs_read_words(path);
}

pid_t procfs_parent(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    return (pid_t)procfs_number(path, "PPid");
}

/* /proc/PID/task/TID/children would be quicker, but not every kernel has it. */
GArray *procfs_children(pid_t pid)
{
    GArray *children = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    for (const char *name; proc && (name = g_dir_read_name(proc));) {
        pid_t other = (pid_t)strtol(name, NULL, 10);
        if (other > 0 && procfs_parent(other) == pid)
            g_array_append_val(children, other);
    }
    return children;
}

char *procfs_value(const char *path, const char *key)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    char *rest;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (!g_str_has_prefix(line, key))
            continue;
        const char *after = line + strlen(key);
        size_t gap = strspn(after, ":= \t");
        if (gap > 0)
            return g_strchomp(g_strdup(after + gap));
    }
    return NULL;
}

uint64_t procfs_number(const char *path, const char *key)
{
    g_autofree char *value = procfs_value(path, key);
    return value ? g_ascii_strtoull(value, NULL, 10) : 0;
}
