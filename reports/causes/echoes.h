/* echoes.h - failures that only report another cause in their own words. */
#pragma once

#include "reports/causes/cause.h"

/* Moves each failed assertion that quotes the exception of a large cause, in its message or its
 * output, to that cause: a doctest does so, and a test that expected another error. The array has
 * the largest Cause first, and loses those that are left without a test. */
void echoes_fold(const Run *run, GPtrArray *causes);
