/* list_change.h - how the tests that one load of a suite collected differ from the run's list.
 *
 * worker/task/match.h says which tests are the same. Of the others, some are named anew in each
 * process, as in test_x[8371]. If as many names of one stem, up to the "[", have vanished as have
 * appeared, they count as renamed and not as new.
 */
#pragma once

#include "reports/model/run.h"

typedef struct {
    char *summary; /* For a notice. It is NULL if each test of either list is found in the other. */
    /* The names are the run's, in its order, and each test is found for certain. So the load can
     * share the suite with others. */
    bool is_harmless;
    Tf__TestList *more; /* The tests that are new, with `names`, `fingerprints` and `alone`. */
    /* The indices of the run's tests that the load has in another form: those that are renamed,
     * and a stand-in for the tests that it has collected. */
    GHashTable *replaced;
} ListChange;

ListChange list_change_find(const Run *run, const RunSuite *suite, const Tf__TestList *loaded);
void list_change_clear(ListChange *change);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ListChange, list_change_clear)

/* Returns the order that gives a task the run's list, without its `task`. The caller frees it. */
Tf__Rename *list_change_rename(const RunSuite *suite);

/* Whether the name is that of the one test which stands in for a suite that skipped as a whole. */
bool list_change_is_stand_in(const char *name);
