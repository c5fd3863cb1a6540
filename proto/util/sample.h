/* sample.h - which tests of a suite stand for it under --sample.
 *
 * Each class gives one test before any gives a second. Hashes of the names decide the order of the
 * classes, and that of the tests within each. So the order of the list does not matter, a larger
 * sample holds every smaller one, and a new test displaces at most one that was chosen.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns for each name whether it is among the `size` that are chosen. The caller frees it. */
bool *sample_choose(char *const *names, size_t count, size_t size);
