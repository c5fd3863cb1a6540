/* launching.h - the options --launch and --launch-args, with which a command starts its own ranks.
 */
#pragma once

#include "runner/cli/command.h"

/* Whether one of them is among the words. */
bool launching_is_asked_for(char **argv);

/* Runs the command, without those options, in steps of the job. argv[0] is its name. */
Status launching_run(char **argv, GError **error);
