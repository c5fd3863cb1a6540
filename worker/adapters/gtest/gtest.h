/* gtest.h - runs GoogleTest binaries, each of which is a suite.
 *
 * find.h recognises the binaries while rank 0 plans. In a task, a first process lists the tests
 * (list.h), and each further one runs a batch: the tests that one --gtest_filter selects. The
 * process sends events to a socket (stream.h) and prints to its console (console.h), and batch.h
 * makes outcomes of the two. Time limits and blame for crashes are left to the task.
 */
#pragma once

#include "worker/task/adapter.h"

extern const Adapter gtest_adapter;
