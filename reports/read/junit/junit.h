/* junit.h - test cases from JUnit XML, in the dialects of the common frameworks. */
#pragma once

#include "reports/read/junit/junit_xml.h"
#include "reports/read/text/input.h"

/* Strings are never NULL, and last until the callback returns. */
typedef struct {
    const char *suite; /* As testfan would name them. */
    const char *name;
    const Tf__Attempt *attempt; /* Its outcome, duration, message, traceback and output. */
} JunitCase;

typedef void (*JunitCaseFn)(const JunitCase *test, void *data);

/* Calls `on_case` for each attempt at each case, in order. Reads no external entity. */
bool junit_read_file(const char *path, JunitCaseFn on_case, void *data, GError **error);

/* The two halves of that. The first returns as much as could be read, even with an error. */
JunitXml *junit_parse(Input *input, GError **error);
void junit_each_case(JunitXml *xml, const char *path, JunitCaseFn on_case, void *data);

/* Whether the file lies where PyTorch's run_test.py puts it, and takes its name from there. */
bool junit_is_pytorch_report(const char *path);
