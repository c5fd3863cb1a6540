/* ownership.h - sees to it that only one process writes a folder's journal.
 *
 * A lock turns a second writer away, but it may hold within one node only, and a frozen writer
 * keeps it. So each writer also puts a copy in the journal's place. Whatever an earlier one still
 * writes goes to a file that has no name.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Locks the open journal until it is closed. Fails if another process has the lock. */
bool ownership_lock(int fd, const char *folder, GError **error);

/* Replaces the journal, which is open as *fd, by a locked copy of its first bytes. *fd then is the
 * copy. */
bool ownership_take(int *fd, const char *folder, uint64_t bytes, GError **error);

/* Whether another file has taken the place of this one. */
bool ownership_is_lost(int fd, const char *folder);

/* Copies a file up to that many bytes. Returns false with errno set. */
bool ownership_copy(int from, int to, uint64_t bytes);
