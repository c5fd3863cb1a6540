/* known.h - failures that a site has accepted, and the file that lists them. */
#pragma once

#include "reports/run.h"

/* Adds the file's entries to settings->known_failures. */
bool known_load(const char *path, Tf__Settings *settings, GError **error);

/* Sets `known` in each test that an entry of the run's settings covers, on the node where it ran.
 */
void known_mark(Run *run);
