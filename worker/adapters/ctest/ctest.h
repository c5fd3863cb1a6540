/* ctest.h - runs the tests of a CMake build folder, and judges them as CTest would.
 *
 * plan.h asks ctest for its list of tests, and makes a suite of each, with its locks, fixtures and
 * properties. ctest.c then starts each test's command itself, and judges it by its exit status and
 * by CMake's regular expressions (regex.h). setup.h keeps what a fixture's set-up test has started
 * alive for the tests that need it. The order of tests is the scheduler's job, not this room's.
 */
#pragma once

#include "worker/task/adapter.h"

extern const Adapter ctest_adapter;
