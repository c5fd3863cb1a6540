/* output.h - where a coordinator sends its records, orders and words. */
#pragma once

#include "proto/message.h"
#include "runner/sched/base/base.h"

/* All arguments are borrowed. */
typedef struct {
    void (*record)(const Tf__Record *record, void *data); /* It must apply it to the run. */
    void (*order)(uint32_t rank, const Tf__Order *order, void *data);
    /* Optional: a sentence for the user that is not recorded. */
    void (*say)(const char *text, void *data);
    /* Optional: sees each step of the scheduler, before its actions are carried out. */
    void (*watch)(const Event *event, const GArray *actions, void *data);
    void *data;
} CoordinatorOutput;
