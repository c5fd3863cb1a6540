/* conclusion.h - the words for a run's verdict, and what to do next. */
#pragma once

#include "reports/model/run.h"

/* "3 of 1,200 tests failed, and 1 suite could not be counted". The caller frees it. */
char *conclusion_reason(const Run *run);

/* The reason, and then the kinds of the run's warnings: what stands in the verdict's own line. */
char *conclusion_line(const Run *run);

typedef struct {
    const char *purpose; /* "Rerun what failed" */
    char *command;       /* Quoted for a shell. */
} Advice;

/* An array of Advice that frees its items; empty if there is nothing to do. */
GArray *conclusion_advice(const Run *run);
