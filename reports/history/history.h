/* history.h - trends over a folder of runs.
 *
 * A Night is one run, and a HistoryTest is a test that failed or was flaky in any of them.
 * history_load reads one run at a time, from the Summary that is cached beside its journal, so a
 * year of runs takes little time and memory. It writes nothing into them.
 */
#pragma once

#include "reports/model/run.h"

typedef struct {
    char *name; /* Of its folder; valid UTF-8. */
    int64_t started_unix_ms, elapsed_us;
    Verdict verdict;
    Totals totals;
    uint32_t began, ended; /* Tests that began, and ceased, to fail in it. */
    bool damaged;
} Night;

/* A test that has failed or been flaky. Nights are given by their index. */
typedef struct {
    const char *suite, *name;
    char *message;         /* Of its latest failure. */
    uint32_t since;        /* The first night of its latest streak of failures, */
    uint32_t last_failed;  /* and the last. A night that did not try it ends no streak. */
    uint32_t streak;       /* How many nights it failed in that streak. */
    uint32_t streaks;      /* More than one means that it comes and goes. */
    uint32_t flaky_nights; /* In these it passed only on a retry. */
    bool failing, known;
} HistoryTest;

typedef struct {
    char *folder;
    GArray *nights; /* Of Night, by the time at which they started; at least one. */
    GPtrArray
        *failing; /* Of HistoryTest: failing in the last complete night or since; newest first. */
    GPtrArray *flakiest; /* Of HistoryTest, the worst first. */
    GPtrArray *left_out; /* Of char *: a sentence for each run that is not a night. */

    GHashTable *tests; /* Private. */
} History;

/* Reads the runs directly below `folder`, one at a time. Fails if there is none. */
History *history_load(const char *folder, GError **error);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

const Night *history_night(const History *history, uint32_t index);
