/* find.h - finding GoogleTest binaries, without running anything. */
#pragma once

#include "proto/message.h"

/* Whether the path is such a binary, or a folder that has some and no Python tests. */
bool gtest_claims(const char *path);
bool gtest_discover(const char *path, Tf__Plan *plan, GError **error);
