/* logbook.h - writes into a run's journal what happened between its steps. */
#pragma once

#include "proto/message.h"

typedef struct {
    char *folder;       /* NULL until a step has taken one. */
    GPtrArray *notices; /* Of Tf__Notice: those that are not yet in the journal. */
    guint handed_on;    /* So many of the first were left to a step. */
} Logbook;

Logbook logbook_new(void);
void logbook_clear(Logbook *logbook);

/* Prints a notice, and keeps it for the journal. */
void logbook_note(Logbook *logbook, Tf__Notice__Kind kind, const char *node, const char *format,
                  ...) G_GNUC_PRINTF(4, 5);

/* Tells an owned Step the folder, and the notices that it is to record. */
void logbook_instruct(Logbook *logbook, Tf__Step *step);

/* Takes the journal over, adds the notices, and closes the session with this reason. It adds
 * nothing to a run that has no plan yet, or is complete. `settled` gets a number that grows as
 * tests and suites get their final outcomes. */
bool logbook_write(Logbook *logbook, const char *reason, uint64_t *settled, GError **error);
