/* truth.h - a plain model of what a run's workers did, and of whether that earns a pass.
 *
 * The model hears the replies themselves. It shares no code with the fold or the verdict, and reads
 * neither a journal nor a Run.
 */
#pragma once

#include "tests/sim/workers.h"

enum { TRUTH_SUITES = 4, TRUTH_TESTS = 6 }; /* The most that a scenario may have. */

typedef struct Truth Truth;

/* For one run. It takes the plan over. `parent` and `baseline` may be NULL. All ranks of the
 * scenario must have the same number of GPUs. */
Truth *truth_new(const Scenario *scenario, Tf__Plan *plan, const Truth *parent,
                 const Truth *baseline);
void truth_free(Truth *truth);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Truth, truth_free)

const Tf__Plan *truth_plan(const Truth *truth);

/* The run's journal had `before` records until the reply came, and then `after`. */
void truth_hear(Truth *truth, const Arrival *arrival, uint32_t before, uint32_t after);

/* Forgets what a journal of this many records cannot know. */
void truth_cut(Truth *truth, uint32_t records);

/* Returns why the run, alone or `merged` with its parents, must not pass; or NULL if it may. The
 * caller frees the result. */
char *truth_objection(const Truth *truth, bool merged);

/* Likewise, if a suite was loaded although one that it requires had not passed. */
char *truth_objection_to_order(const Truth *truth);
