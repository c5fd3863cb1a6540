/* foreign.h - recognises a tree whose tests belong to a runner that has no adapter. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Fails, naming the runner and what to do, if the folder shows signs of one. A Python project may
 * have such files for other ends, so there only those of lit count. */
bool foreign_check(const char *folder, GError **error);
