/* junit.h - test cases from JUnit XML, in the dialects of the common frameworks. */
#pragma once

#include "proto/record.pb-c.h"

#include <glib.h>
#include <stdbool.h>

/* Strings are never NULL, and last until the callback returns. */
typedef struct {
    const char *suite; /* As testfan would name them. */
    const char *name;
    const Tf__Attempt *attempt; /* Its outcome, duration, message, traceback and output. */
} JunitCase;

typedef void (*JunitCaseFn)(const JunitCase *test, void *data);

/* Calls `on_case` for each attempt at each case, in order. Reads no external entity. */
bool junit_read_file(const char *path, JunitCaseFn on_case, void *data, GError **error);
