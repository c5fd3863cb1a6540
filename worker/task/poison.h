/* poison.h - failures after which a process would fail its other tests too. */
#pragma once

#include "proto/message.h"

/* The built-in patterns and those of the settings, as an array of GRegex that frees its items. */
GPtrArray *poison_compile(const Tf__Settings *settings, GError **error);

/* Whether one matches the attempt's message, traceback or output. */
bool poison_matches(const GPtrArray *patterns, const Tf__Attempt *attempt);
