/* sample_run.h - builds runs for unit tests, through a real journal in a temporary folder.
 *
 *     g_autoptr(Sample) sample = sample_new();
 *     sample_suite(sample, "test_nn");
 *     sample_test(sample, "T::test_a", TF__OUTCOME__FAILED, "boom")->duration_us = 5000;
 *     sample_test(sample, "T::test_a", TF__OUTCOME__PASSED, "");      a retry
 *     g_autoptr(Run) run = sample_load(sample);
 *
 * What these functions return belongs to the sample, and may be changed until it is written.
 */
#pragma once

#include "reports/reports.h"
#include "reports/write/data/data.h"
#include "reports/write/easybuild/easybuild.h"
#include "reports/write/formats.h"
#include "reports/write/html/html.h"
#include "reports/write/markdown/markdown.h"
#include "reports/write/table/table.h"

#include <string.h>

typedef struct {
    char *folder;         /* Removed with the sample, with all that is in it. */
    Tf__Plan *plan;       /* Has `settings`. */
    Tf__Session *session; /* One rank, on the node "n1", with two slots. */
    Tf__Close *close;     /* Complete. Free it and make it NULL for a run that was killed. */
    uint32_t cut_task;    /* The one task that is not seen to end, if any. */

    /* Private. */
    GPtrArray *lists, *records;
    Tf__Task *task;
    uint64_t offset_us;
} Sample;

Sample *sample_new(void);
void sample_free(Sample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sample, sample_free)

/* A rerun of `parent`. */
Sample *sample_new_rerun(const Sample *parent);

/* Plans a suite and starts a task for it. The next calls are about this suite. */
Tf__Suite *sample_suite(Sample *sample, const char *name);

/* Starts another process of the suite. */
Tf__Task *sample_task(Sample *sample);

/* Lists a test without trying it. */
void sample_list(Sample *sample, const char *name);

/* Adds a final attempt of a millisecond, and lists the test if it is new. Its earlier attempts are
 * then final no more. The names "(load)" and
 * "(exit)" make a fault of that phase. */
Tf__Attempt *sample_test(Sample *sample, const char *name, Tf__Outcome outcome,
                         const char *message);

/* Adds what a log says of the suite: it has `tests` tests, and `count` of them had the outcome. */
Tf__Tally *sample_tally(Sample *sample, uint32_t tests, Tf__Outcome outcome, uint32_t count);

/* Adds a known failure to the settings. */
void sample_known(Sample *sample, const char *suite, const char *test, const char *reason);

/* Adds the facts of a node: keys and values in turn, and NULL. */
void sample_environment(Sample *sample, const char *node, ...) G_GNUC_NULL_TERMINATED;

/* Adds a copy of any record. */
void sample_record(Sample *sample, const Tf__Record *record);

/* Writes the journal anew. */
void sample_write(Sample *sample);

/* Writes the journal and loads it, over its parents if it has any. The caller frees the run. */
Run *sample_load(Sample *sample);

/* The verdict of sample_load. */
Verdict sample_verdict(Sample *sample);

/* The test, which must exist. */
const RunTest *sample_find(const Run *run, const char *suite, const char *name);

/* What a format writes of the run, without colour. The caller frees it. */
char *sample_report(const Run *run, void (*write)(const Run *run, const Sink *sink));

/* O(FAILED) */
#define O(name) TF__OUTCOME__##name

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            g_error("%s: \"%s\" is not in:\n%s", G_STRLOC, part, text);                            \
    } while (0)
#define assert_lacks(text, part)                                                                   \
    do {                                                                                           \
        if (strstr(text, part))                                                                    \
            g_error("%s: \"%s\" is in:\n%s", G_STRLOC, part, text);                                \
    } while (0)
