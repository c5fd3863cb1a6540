/* input.h - the bytes of a file, with gzip unpacked, UTF-16 turned into UTF-8 and no BOM. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Input Input;

/* "-" is standard input. Fails for what cannot be read, and for archives other than gzip. */
Input *input_open(const char *path, GError **error);
void input_free(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)

/* The next block, which lasts until the next call; NULL at the end. All but the last block of a
 * file are tens of kilobytes long, so the first tells what kind of file it is. */
const GString *input_next(Input *input);

/* Returns the block that input_next will return. */
const GString *input_peek(Input *input);

/* Why the bytes ended before they should have, or NULL. */
const char *input_damage(const Input *input);
