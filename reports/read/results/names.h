/* names.h - the names that a live run would give. The caller frees returned strings. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* For tests whose log does not say which file they are from. */
#define UNNAMED_SUITE "(unnamed)"

/* "./nn/test_conv.py" gives "nn/test_conv". */
char *names_suite_of_file(const char *path);

/* Splits "nn.test_conv.TestConv.Inner" into "nn/test_conv" and "TestConv::Inner"; either may come
 * out empty, as the suite does for "__main__". */
void names_split_dotted(const char *dotted, char **suite, char **classes);

/* "TestConv::test_pad", or only the function if there are no classes. */
char *names_test(const char *classes, const char *function);

/* The length of the variant in "dist-nccl/distributed/test_spawn", or 0. */
size_t names_variant_length(const char *suite);
