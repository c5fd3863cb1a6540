/* discover.h - finds Python suites. These are the adapter's `claims` and `discover`. */
#pragma once

#include "proto/message.h"

bool python_discover_claims(const char *path);

/* With a NULL path, it adds the suites of the settings' modules. */
bool python_discover(const char *path, Tf__Plan *plan, GError **error);

/* Whether a Python file or a file of pytest's settings may lie below the folder. */
bool python_discover_sees_files(const char *folder);
