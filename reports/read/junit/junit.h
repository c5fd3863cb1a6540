/* junit.h - reads test cases from JUnit XML, in the dialects of the common frameworks.
 *
 * Reading has two steps. junit_xml.h parses the bytes, which xml_text.h has made legal, into the
 * cases as they are written. junit_each_case then tells the dialect of each, gives it the suite
 * and the name that a live run would, and joins the cases that are tries of one test. The
 * adapters take both steps with junit_read_file. An import takes them apart, to keep what
 * precedes the damage in a file. This room does not know what becomes of the cases. */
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

/* Calls `on_case` for each attempt at each case, in order. Fails without a call if the file is
 * damaged or partial. Reads no external entity. */
bool junit_read_file(const char *path, JunitCaseFn on_case, void *data, GError **error);

/* These are the two steps of junit_read_file. The first returns as much as could be read, even
 * with an error. */
JunitXml *junit_parse(Input *input, const char *path, GError **error);
void junit_each_case(JunitXml *xml, const char *path, JunitCaseFn on_case, void *data);

/* Whether the file lies where PyTorch's run_test.py puts it, and takes its name from there. */
bool junit_is_pytorch_report(const char *path);
