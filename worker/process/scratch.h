/* scratch.h - a worker's folder on its node, which goes away even if the worker is killed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <uv.h>

typedef struct Scratch Scratch;

/* Makes a folder below TMPDIR or, where that is missing or full, below /tmp. Returns its path. */
char *scratch_make(GError **error);

/* Makes such a folder, and has a janitor stand by. */
Scratch *scratch_new(uv_loop_t *loop, GError **error);
const char *scratch_path(const Scratch *scratch);

/* Removes the folder, and frees the rest, as the loop runs on. */
void scratch_close(Scratch *scratch);

/* Removes a folder and all in it, following no link. Returns whether it is gone. */
bool scratch_remove(const char *path);

/* Removes such a folder without holding up the loop. */
void scratch_remove_later(uv_loop_t *loop, const char *path);

/* A descriptor of an empty file that has no name, or -1. */
int scratch_nameless_file(void);

/* Returns a path by which this user's processes on this node can read or run these bytes, even
 * where /tmp is mounted noexec. It lasts as long as this process. */
const char *scratch_share_file(const char *bytes, size_t length);

/* The work of a KEEPER_CLEAN, whose socket is standard input. Returns an exit status. */
int scratch_janitor(const char *path);
