/* list.h - the tests of a binary, as "Suite.Test", in the order that it runs them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* From the JSON file that --gtest_list_tests wrote, which nothing that the program prints can
 * disturb; or from its output, if it is too old for that. NULL if neither has a list. */
GPtrArray *gtest_list_read(const char *json_path, const char *output);

bool gtest_list_is_disabled(const char *name);

/* Appends the pattern that selects this test in a --gtest_filter. */
void gtest_list_append_pattern(GString *filter, const char *name);
