/* flags.h - which of the user's flags and GTEST_* variables reach a binary. */
#pragma once

#include "proto/message.h"

/* Variables to unset, up to a NULL: they would change which tests run, or hide how they ended. */
extern const char *const gtest_unset[];

/* The binary, the user's flags but for those that do likewise, and no NULL yet. It owns them. */
GPtrArray *gtest_flags_argv(const Tf__Suite *suite, const Tf__Settings *settings);

bool gtest_flags_run_disabled(const GPtrArray *argv, const char *const *env);

/* Says in the plan what of the user's is dropped. */
void gtest_flags_warn(Tf__Plan *plan);
