/* sources.h - the fingerprint of a test tree, by which a resumed run knows that it is the same. */
#pragma once

#include "proto/message.h"

/* Adds the suites' own files, the Python sources and settings below the plan's paths, and pytest's
 * settings above them. Other files are left out, because tests and batch jobs write them. */
void sources_record(Tf__Plan *plan);

/* Fails, naming one, if any of those files has changed or gone, or pytest has new settings. */
bool sources_check(const Tf__Plan *plan, GError **error);
