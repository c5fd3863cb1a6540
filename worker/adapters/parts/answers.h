/* answers.h - the results of a suite whose tests have all run by the time that it can list them. */
#pragma once

#include "proto/util/excerpt.h"
#include "worker/task/task.h"

typedef struct {
    GPtrArray *names;
    GPtrArray *results; /* Of Tf__Attempt. */
    Excerpt output;     /* Given to the tests that have no output of their own. */
    bool loaded;
} Answers;

Answers answers_new(void);
void answers_clear(Answers *answers);

/* Both are copied. */
void answers_add(Answers *answers, const char *name, const Tf__Attempt *result);

void answers_load(Answers *answers, Task *task, const char *framework);

/* For the adapter's `feed`. Once loaded, it reports the tests that the task is given. */
void answers_feed(const Answers *answers, Task *task);
