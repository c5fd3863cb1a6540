/* embedded.h - files that scripts/embed builds into the program, so that it needs none beside it.
 */
#pragma once

#include <stddef.h>

/* A table of them ends with a NULL name. */
typedef struct {
    const char *name;
    const char *text; /* Followed by a NUL. */
    size_t bytes;
} EmbeddedFile;
