/* adapters.h - the table of test frameworks that testfan can find and run.
 *
 * An adapter holds all that testfan knows of one framework, behind the interface of
 * worker/task/adapter.h. Python, GoogleTest, CTest, Meson and Automake each have a folder here, and
 * command.c runs plain commands. While rank 0 plans, adapter_discover gives each PATH to the first
 * adapter that claims it. Later each worker looks a suite's adapter up by name, and gives it to a
 * task. Adapters do not know of one another, of ranks, or of the scheduler. To add one, list it in
 * adapters.c.
 */
#pragma once

#include "worker/task/adapter.h"

/* All adapters, in the order in which they may claim a PATH. */
enum { N_ADAPTERS = 6 };
extern const Adapter *const adapters[N_ADAPTERS];

/* NULL if there is none. */
const Adapter *adapter_find(const char *name);

/* Returns a bit, by its place in `adapters`, for each adapter that has a probe and a suite in the
 * plan. No other probe runs, so that a run depends only on the builds that it tests. Without a
 * plan, every adapter that has a probe is in the set. */
uint32_t adapters_to_probe(const Tf__Plan *plan);

/* Whether a folder shows any sign of tests. It runs nothing, and passes over what it cannot read.
 */
bool adapter_may_find_tests(const char *folder);

/* Adds what all of plan->settings' paths and modules hold to the plan. It blocks. */
bool adapter_discover(Tf__Plan *plan, GError **error);

/* From any thread: makes a discovery that is under way fail soon. */
void adapter_cancel_discovery(void);
