/* step.h - the time of the current step, and the actions that it has produced. */
#pragma once

#include "runner/sched/base/task.h"

typedef struct {
    int64_t now_ms;
    GArray *actions;
    uint32_t first_action; /* Those before it are of earlier steps. */
    GStringChunk *reasons; /* What the actions point to. */
} SchedStep;

/* Ends the step before, so that the pointers in its actions are no longer valid. */
void step_begin(SchedStep *step, int64_t now_ms, GArray *actions);
void step_clear(SchedStep *step);

/* Each appends an action, and copies the `reason`. Records of neighbouring tests become one. */
void step_order(SchedStep *step, const SchedTask *task, ActionKind kind, Range range);
void step_record(SchedStep *step, const SchedTask *task, Range range, bool final);
void step_abandon(SchedStep *step, uint32_t suite, Range range, const char *reason);
void step_review(SchedStep *step, uint32_t suite, bool final);
void step_drain(SchedStep *step, uint32_t rank, const uint32_t *gpu, const char *reason);
