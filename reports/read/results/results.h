/* results.h - what has been read so far, and how two readings of one suite combine.
 *
 * Readers read these structures freely, but change a test's outcome only through the functions.
 */
#pragma once

#include "reports/read/results/attempt.h"
#include "reports/read/results/counts.h"

typedef struct {
    GSList *attempts;  /* Of Tf__Attempt. The first is the decisive one; there always is one. */
    uint16_t reported; /* A bit for each outcome that a summary will have counted it under. */
    uint16_t listed;   /* Likewise, for each that the list of failures has. */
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
    MERGE_ANY_PASS,    /* Likewise, but the order is not known: EasyBuild's rule for XML. */
    MERGE_ANY_FAILURE, /* It ran somewhere else as well, and a pass there excuses nothing. */
} MergeRule;

Results *results_new(void);
void results_free(Results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Results, results_free)

ResultSuite *results_find(const Results *results, const char *name); /* Or NULL. */
ResultSuite *results_suite(Results *results, const char *name);      /* Made if need be. */

void results_move_to_end(Results *results, ResultSuite *suite);

/* Whether any suite has a test, a count or a failure, or a summary has counts. */
bool results_has_tests(const Results *results);

/* The first value for a key stays. */
void results_add_fact(Results *results, const char *key, const char *value);
void results_add_notice(Results *results, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The first reason stays. */
void results_set_partial(Results *results, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Moves everything over, and leaves `from` fit only to be freed. */
void results_merge(Results *into, Results *from, MergeRule rule);

ResultTest *result_suite_find(const ResultSuite *suite, const char *name); /* Or NULL. */

/* Made if need be, as NOT_RUN. */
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
