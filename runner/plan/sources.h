/* sources.h - the fingerprint of a test tree, by which a resumed run knows that it is the same. */
#pragma once

#include "proto/message.h"

/* Adds to the plan the checksums of the files that decide what its tests do: the suites' own files,
 * the scripts and programs that they name, the sources below the plan's paths and beside the
 * suites, and pytest's settings above them. Other files are left out, because tests and batch jobs
 * write them. If a symbolic link leads to too much, the plan gets a warning. */
void sources_record(Tf__Plan *plan);

/* Fails, naming one, if any of those files has changed or gone, or pytest has new settings. */
bool sources_check(const Tf__Plan *plan, GError **error);

/* Whether the tree is gone altogether: none of the plan's paths is left, and no suite's file. */
bool sources_are_gone(const Tf__Plan *plan);
