/* verdict.h - why a run has its verdict, and what to do next. */
#pragma once

#include "reports/model/run.h"

/* "3 of 1,200 tests failed, and 1 suite could not be counted". The caller frees it. */
char *verdict_reason(const Run *run);

typedef struct {
    const char *purpose; /* "Rerun what failed" */
    char *command;       /* Quoted for a shell. */
} Advice;

/* An array of Advice that frees its items; empty if there is nothing to do. */
GArray *verdict_advice(const Run *run);
