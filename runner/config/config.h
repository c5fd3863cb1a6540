/* config.h - reads the configuration file, and applies it to a plan.
 *
 * The file has sections of "key = value" entries. A [suite GLOB] section is a rule, which changes
 * the suites that it matches; a [command NAME] section adds a suite; [run] changes the settings.
 * config_load checks the file when the settings are made. config_apply parses the kept text again
 * once the suites are found, so that a rerun does not need the file. Within the room, file.h has
 * the syntax, keys.h the meaning of each key, and words.h splits a value as a shell would. This
 * room does not know how suites are found, selected or run. */
#pragma once

#include "proto/message.h"

/* Reads and checks the file, and keeps its path and text in the settings, with the poison patterns
 * that it gives. An error names the file, line, section and key. */
bool config_load(const char *path, Tf__Settings *settings, GError **error);

/* Adds the commands of plan->settings' configuration to the plan, as suites. Then applies its rules
 * to all suites, and replaces each one that has variants by those. */
bool config_apply(Tf__Plan *plan, GError **error);
