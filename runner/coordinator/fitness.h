/* fitness.h - whether a rank has the build under test, and can work. The caller frees the answers.
 */
#pragma once

#include "runner/coordinator/ranks.h"

/* How the builds differ ("torch.version is 2.1.2, not 2.8.0"), or NULL if they do not. */
char *fitness_difference(const Tf__Environment *found, const Tf__Environment *expected);

/* Why a rank that is ready must get no work, or NULL. */
char *fitness_problem(const Tf__Ready *ready, const Tf__Environment *reference);

/* Has the ranks check themselves for the plan, which may be NULL. Waits for the lowest that passes,
 * and returns what it found: the build that the others must have. If there is none, the error is
 * rank 0's. Interrupted, it sets none. */
const Tf__Environment *fitness_reference(Ranks *ranks, const Tf__Plan *plan, GError **error);
