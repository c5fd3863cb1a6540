/* easybuild_summary.h - the suites that one of EasyBuild's summaries lists. */
#pragma once

#include "reports/read/results/results.h"

typedef struct {
    Results *suites;  /* Each has failed, and has the counts of its rows or a reason. */
    Counts counted;   /* All rows, added up. */
    bool has_heading; /* "Failed tests (suites/files):" */
    bool is_followed; /* By other text, so that nothing is missing at its end. */
    bool is_torn;     /* It ends inside a row, or just after a heading. */
    size_t bytes;
} EasybuildSummary;

/* Reads what follows the summary's first line, wherever its lines were broken or joined. If the
 * text was `clipped` to a length, a name at its end is not believed. The caller frees `suites`. */
EasybuildSummary easybuild_summary_parse(const char *text, bool clipped);
