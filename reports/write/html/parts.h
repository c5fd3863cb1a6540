/* parts.h - the parts of a run's page. */
#pragma once

#include "reports/causes/causes.h"
#include "reports/write/html/page.h"

enum { HTML_LINE_BYTES = 600 }; /* For text that is shown in a list. */

typedef struct {
    const Run *run;
    GPtrArray *causes, *skips; /* Of Cause. The page numbers them from 1, the skips last. */
    GArray *lanes;             /* Of Lane. */
    uint32_t *first_ids;       /* The page numbers the tests of all suites from 0. */
} HtmlRun;

static inline uint32_t html_test_id(const HtmlRun *html, const RunSuite *suite, const RunTest *test)
{
    return html->first_ids[suite - html->run->suites] + (uint32_t)(test - suite->tests);
}

/* What the page opens on. Apart from the suites, its size does not grow with the run. */
json_t *html_overview(const HtmlRun *html);

/* The deflated blocks, which html/data.js reads. */
void html_write_bulk(const HtmlRun *html, FILE *out);
