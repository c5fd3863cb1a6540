/* file.h - opens what the user gives as input. That may be a pipe, and by mistake a device. */
#pragma once

#include <glib.h>

/* Returns a descriptor, or -1. It refuses what would never end or never begin: a device other than
 * /dev/null or a terminal, and a FIFO that nobody opens for writing within seconds. */
int file_open(const char *path, GError **error);

/* Reads such an input whole. The result has a NUL after its `length`, and the caller frees it. */
char *file_read(const char *path, size_t max_bytes, size_t *length, GError **error);
