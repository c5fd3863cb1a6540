/* outcome.h - the vocabulary of outcomes. */
#pragma once

#include "proto/record.pb-c.h"

#include <stdbool.h>

enum { OUTCOME_COUNT = TF__OUTCOME__UNKNOWN + 1 };

/* The tests that stand for a fault of a suite's process outside any test. */
#define LOAD_TEST_NAME "(load)"
#define EXIT_TEST_NAME "(exit)"
/* The one test of a Python suite that skipped while it loaded. */
#define MODULE_TEST_NAME "(module)"

/* The shortcuts that a process takes for all its tests, as a set of Tf__Shortcut. */
enum { SHORTCUTS_OF_PROCESS = TF__SHORTCUT__TEMPLATE | TF__SHORTCUT__FRAMEWORK };

/* The name in reports and JSON: "timed_out". */
const char *outcome_name(Tf__Outcome outcome);
bool outcome_parse(const char *name, Tf__Outcome *outcome);

/* Whether the test ran and went wrong. `strict` is that of the attempt. */
bool outcome_fails(Tf__Outcome outcome, bool strict);

/* Whether this outcome of a retry makes up for an earlier failure. A skip does not. */
bool outcome_clears_failure(Tf__Outcome outcome, bool strict);
