/* procfs.h - what Linux says in /proc and /sys. What cannot be read comes back empty, or zero. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/* The words of a file in which each ends with a NUL. Free them with g_strfreev. */
char **procfs_read_words(const char *path);

/* Returns the words of a process's "environ" or "cmdline". */
char **procfs_words(pid_t pid, const char *file);

pid_t procfs_parent(pid_t pid);

/* The children of a process, as pid_t. The caller frees the array. */
GArray *procfs_children(pid_t pid);

/* The resident memory of all processes below this one. Their files count once, but a page that a
 * fork has not yet copied counts in each. It reads nothing that a stuck process could block.
 * `others` is a set of ids that starts empty, and spares later calls a look at each process. */
uint64_t procfs_bytes_below(pid_t pid, GHashTable *others);

/* What follows `key` and a ':', '=' or blank on the first line that starts so, or NULL. The caller
 * frees it. */
char *procfs_value(const char *path, const char *key);
uint64_t procfs_number(const char *path, const char *key);
