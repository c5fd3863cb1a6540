/* compare.h - what changed between two runs. */
#pragma once

#include "reports/run.h"

/* The caller frees the result with message_free. */
Tf__Comparison *compare_runs(const Run *old, const Run *new);

/* New failures, missing tests and newly skipped tests, added up. */
size_t compare_regressions(const Tf__Comparison *comparison);
