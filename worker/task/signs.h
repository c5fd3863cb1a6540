/* signs.h - what the words of a result tell of its cause. */
#pragma once

#include "proto/message.h"

/* Poison is a failure after which a process would fail its other tests too. Returns the built-in
 * patterns and those of the settings, as an array of GRegex that frees its items. */
GPtrArray *signs_compile_poison(const Tf__Settings *settings, GError **error);

/* Whether one matches the message, traceback or output. */
bool signs_of_poison(const GPtrArray *patterns, const Tf__Attempt *failure);

/* Whether the test skipped because of what GPUs there are. */
bool signs_of_gpus(const Tf__Attempt *skip);

/* Whether the message says that a child got a signal with which jobs are ended. */
bool signs_of_signal(const Tf__Attempt *failure);

/* Whether the attempt failed or skipped for want of memory that a GPU's other tasks may have had.
 */
bool signs_of_no_memory(const Tf__Attempt *attempt);
