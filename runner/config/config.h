/* config.h - the configuration file: rules for suites, and plain commands. */
#pragma once

#include "proto/message.h"

/* Reads and checks the file, and keeps its path and text in the settings, with the poison patterns
 * that it gives. An error names the file, line, section and key. */
bool config_load(const char *path, Tf__Settings *settings, GError **error);

/* Adds the commands of plan->settings' configuration to the plan, as suites. Then applies its rules
 * to all suites, and replaces each one that has variants by those. */
bool config_apply(Tf__Plan *plan, GError **error);
