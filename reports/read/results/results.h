/* results.h - holds what has been read from a file, and merges two readings of one suite.
 *
 * A Results has suites. A suite has named tests, each with its attempts (attempt.h), and Counts
 * (counts.h) of the tests that the file counts but does not name. A reader calls results_suite,
 * result_suite_test, and then result_suite_judge or result_suite_add; names.h spells the names
 * as a live run would. results_merge joins files, and records.h turns the whole into records.
 * Readers may read these structures, but change an outcome only through the functions, which
 * keep the counts right. This room does not know which format a result came from. */
#pragma once

#include "reports/read/results/attempt.h"
#include "reports/read/results/counts.h"

typedef struct {
    GSList *attempts;  /* Of Tf__Attempt. The first is the decisive one; there always is one. */
    uint16_t reported; /* A bit for each outcome that the closing counts include it in. */
    uint16_t listed;   /* A bit for each outcome that the list of failures gives it. */
    bool suspected;    /* Its failure rests on a word that it may have printed itself. */
    bool retrying;     /* Its next outcome is that of a further attempt. */
    char name[];
} ResultTest;

typedef struct {
    char *name;       /* "" while the log has not said. */
    GPtrArray *tests; /* Of ResultTest, in order. */
    GHashTable *by_name;
    Counts named, unnamed;
    uint64_t duration_us;
    bool unstarted;    /* It was selected, and nothing more is known. */
    bool failed;       /* Its runner says so, whatever its tests did. */
    bool cut_short;    /* It has tests that were neither named nor counted. */
    bool broken_off;   /* The output of one of its processes ends without closing counts. */
    bool strict;       /* Its unexpected successes are failures. */
    char *reason;      /* How its process ended, or NULL. */
    char *interrupted; /* The test that was running then, or NULL. */
    char *load_error;  /* A traceback from before its first test, or NULL. */
} ResultSuite;

typedef struct {
    GPtrArray *suites; /* Of ResultSuite, in order. */
    GHashTable *by_name;
    Tf__Environment *environment;
    GHashTable *fact_keys;
    GPtrArray *notices; /* Of char *. */
    char *partial;      /* Why there may be results that are not here, or NULL. */
    Counts stated;      /* What a summary says of the whole run. */
    bool pytorch;
} Results;

/* What it means that a test is reported again. */
typedef enum {
    MERGE_RETRY,       /* It was tried again, and the later outcome holds. */
    MERGE_ANY_PASS,    /* It was tried again, in an unknown order, and any pass holds. */
    MERGE_ANY_FAILURE, /* It ran somewhere else as well, and a pass there excuses nothing. */
} MergeRule;

Results *results_new(void);
void results_free(Results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Results, results_free)

ResultSuite *results_find(const Results *results, const char *name); /* Or NULL. */
ResultSuite *results_suite(Results *results, const char *name);      /* Added if it is new. */

void results_move_to_end(Results *results, ResultSuite *suite);

/* Whether any suite has a test, a count or a failure, or a summary has counts. */
bool results_has_tests(const Results *results);

/* Adds a fact about the environment, unless the key already has a value. */
void results_add_fact(Results *results, const char *key, const char *value);
void results_add_notice(Results *results, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Notes why results may be missing, unless there already is a reason. */
void results_set_partial(Results *results, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Moves everything over, and leaves `from` fit only to be freed. */
void results_merge(Results *into, Results *from, MergeRule rule);

ResultTest *result_suite_find(const ResultSuite *suite, const char *name); /* Or NULL. */

/* Returns the test of that name, which is added as NOT_RUN if it is new. */
ResultTest *result_suite_test(ResultSuite *suite, const char *name);

/* Changes the outcome of the decisive attempt, and returns that. */
Tf__Attempt *result_suite_judge(ResultSuite *suite, ResultTest *test, Tf__Outcome outcome);

/* Adds an attempt, which it takes over. */
void result_suite_add(ResultSuite *suite, ResultTest *test, Tf__Attempt *attempt, MergeRule rule);

/* Forgets the tests that have a name but no outcome. */
void result_suite_drop_undecided(ResultSuite *suite);

Counts result_suite_counts(const ResultSuite *suite); /* Named or not. */
uint32_t result_suite_size(const ResultSuite *suite);
bool result_suite_has_failure(const ResultSuite *suite);
bool result_suite_shares_test(const ResultSuite *suite, const ResultSuite *other);

/* Moves the results over, and leaves `from` empty. Counts add up unless the two `overlap`. */
void result_suite_merge(ResultSuite *into, ResultSuite *from, MergeRule rule, bool overlap);

static inline Tf__Attempt *result_test_attempt(const ResultTest *test)
{
    return test->attempts->data;
}
