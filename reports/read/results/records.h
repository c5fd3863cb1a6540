/* records.h - turns results into the records of a run. */
#pragma once

#include "reports/read/results/results.h"

/* Emits borrowed records, from Plan to Close. `sources` ends with NULL. */
void records_emit(Results *results, const char *const *sources,
                  void (*emit)(const Tf__Record *, void *), void *data);
