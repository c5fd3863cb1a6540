/* command.h - runs the plain commands of the configuration file.
 *
 * A command is a suite of one test, which its exit status decides. A command that writes a JUnit
 * file has no list of tests until it has run. So running it is its load, and its tests are then
 * answered from the file.
 */
#pragma once

#include "worker/task/adapter.h"

extern const Adapter command_adapter;
