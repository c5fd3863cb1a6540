#include "worker/process/procfs.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static char *read_file_of(pid_t pid, const char *file)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

pid_t procfs_parent(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    return (pid_t)procfs_number(path, "PPid");
}

typedef struct {
    pid_t pid, parent;
} Kinship;

/* Returns an array of Kinship, in which processes below `least` or among `others` have no parent.
 * /proc/PID/task/TID/children would be quicker, but not every kernel has it. */
static GArray *list_processes(pid_t least, GHashTable *others)
{
    GArray *all = g_array_new(false, false, sizeof(Kinship));
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    for (const char *name; proc && (name = g_dir_read_name(proc));) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        bool matters =
            pid >= least && !(others && g_hash_table_contains(others, GINT_TO_POINTER(pid)));
        if (pid > 0)
            g_array_append_vals(all, &(Kinship){pid, matters ? procfs_parent(pid) : 0}, 1);
    }
    return all;
}

static void add_children(GArray *pids, const GArray *all, pid_t parent)
{
    for (guint i = 0; i < all->len; i++)
        if (g_array_index(all, Kinship, i).parent == parent)
            g_array_append_val(pids, g_array_index(all, Kinship, i).pid);
}

GArray *procfs_children(pid_t pid)
{
    g_autoptr(GArray) all = list_processes(0, NULL);
    GArray *children = g_array_new(false, false, sizeof(pid_t));
    add_children(children, all, pid);
    return children;
}

uint64_t procfs_bytes_below(pid_t pid, GHashTable *others)
{
    /* The first call comes early, when ids have hardly ever wrapped around. */
    g_autoptr(GArray) all = list_processes(g_hash_table_size(others) ? 0 : pid, others);
    g_hash_table_remove_all(others);
    for (guint i = 0; i < all->len; i++)
        g_hash_table_add(others, GINT_TO_POINTER(g_array_index(all, Kinship, i).pid));
    g_autoptr(GArray) below = g_array_new(false, false, sizeof(pid_t));
    add_children(below, all, pid);
    uint64_t own_pages = 0, file_pages = 0;
    /* An id that was reused during the listing could close a circle. */
    for (guint i = 0; i < MIN(below->len, all->len); i++) {
        pid_t member = g_array_index(below, pid_t, i);
        g_hash_table_remove(others, GINT_TO_POINTER(member));
        add_children(below, all, member);
        g_autofree char *statm = read_file_of(member, "statm");
        char *rest = statm + strcspn(statm, " ");
        uint64_t resident = g_ascii_strtoull(rest, &rest, 10);
        uint64_t shared = g_ascii_strtoull(rest, NULL, 10);
        own_pages += resident - MIN(shared, resident);
        file_pages = MAX(file_pages, shared);
    }
    return (own_pages + file_pages) * (uint64_t)sysconf(_SC_PAGESIZE);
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
