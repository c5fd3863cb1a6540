/* list_change.h - how the tests that one load of a suite collected differ from the run's list.
 *
 * Some suites name their tests anew in each process, as in test_x[8371]. If as many names of one
 * stem, up to the "[", have vanished as have appeared, they count as renamed and not as new.
 */
#pragma once

#include "reports/model/run.h"

typedef struct {
    uint32_t n_appeared, n_vanished; /* Renamed ones included. Both are 0 for another order. */
    const char *example;             /* The name of one of those. */
    Tf__TestList *more;              /* The tests that are new, with `names` and `alone`. */
    /* The indices of the run's tests that the load has in another form: those that are renamed,
     * and a stand-in for the tests that it has collected. */
    GHashTable *replaced;
} ListChange;

/* `example` lasts as long as the arguments. */
ListChange list_change_find(const Run *run, const RunSuite *suite, const Tf__TestList *loaded);
void list_change_clear(ListChange *change);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ListChange, list_change_clear)

/* Whether the name is that of the one test which stands in for a suite that skipped as a whole. */
bool list_change_is_stand_in(const char *name);
