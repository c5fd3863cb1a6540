/* uplink.h - what passes between the ranks and the "testfan --launch" that started them.
 *
 * That process uses no MPI, and may sit on a node that the ranks cannot reach. So it puts a Step in
 * their environment, and they answer with lines on standard error, which every launcher carries.
 * Without a Step, the functions for ranks do nothing.
 */
#pragma once

#include "proto/message.h"

#define UPLINK_VARIABLE "TESTFAN_STEP"

typedef enum {
    UPLINK_ALIVE,   /* Rank 0's heartbeat. The number is its patience, in milliseconds. */
    UPLINK_FOLDER,  /* The text is the run folder, which rank 0 has taken. */
    UPLINK_STOP,    /* The run is stopped on purpose, for this reason. No step should follow. */
    UPLINK_CUT,     /* Rank 0 leaves the run incomplete and without reports, for this reason. */
    UPLINK_END,     /* Rank 0 is done. The number is the exit status. */
    UPLINK_RUNNING, /* The task with this number is about to run `mark`, which the text names. */
    UPLINK_DIED,    /* The rank has ended without a word. */
} UplinkKind;

typedef struct {
    UplinkKind kind;
    const char *node, *text;
    uint64_t number, mark;
} UplinkNews;

/* A mark stands for one test or, if `test` is NULL, for the load of its suite. It is never zero. */
uint64_t uplink_mark(const char *suite, const char *test);
uint64_t uplink_mark_of_load(uint64_t mark);

/* For the process that launches */

/* Returns the value for UPLINK_VARIABLE. The caller frees it. */
char *uplink_pack(const Tf__Step *step);

/* Whether the line is news from this step. `news` then points into `*parts`, which the caller
 * frees.
 */
bool uplink_parse(const Tf__Step *step, const char *line, UplinkNews *news, char ***parts);

/* For ranks */

/* Call it before any thread or MPI is started, since it forks the witness of this rank's death. */
void uplink_open(const char *node);

/* The rank is about to end in good order. */
void uplink_close(void);

/* NULL unless --launch started this process. */
const Tf__Step *uplink_step(void);

void uplink_say(UplinkKind kind, uint64_t number, const char *text);

bool uplink_is_watching(void);

/* If the step is watched, says what the task is about to run. A NULL suite stands for nothing. */
void uplink_say_running(uint32_t task, const char *suite, const char *test);

bool uplink_is_suspect(const char *suite, const char *test);
bool uplink_is_killer(const char *suite, const char *test);
