/* settings.h - checks what the user typed, and makes settings of it. */
#pragma once

#include "runner/cli/options.h"

/* `earlier` (or, if NULL, the defaults) with the options and the NULL-ended `paths` laid over it.
 * The caller frees the result. */
Tf__Settings *settings_make(const Tf__Settings *earlier, const Options *options, char *const *paths,
                            GError **error);

/* Reads a duration option into *ms, which stays as it is if `text` is NULL. */
bool settings_duration(const char *option, const char *text, uint64_t *ms, GError **error);

/* Likewise for a number from `min` to `max`. */
bool settings_number(const char *option, const char *text, uint32_t min, uint32_t max,
                     uint32_t *number, GError **error);

/* The first option by which the two would run other tests, or NULL. */
const char *settings_selection_difference(const Tf__Settings *a, const Tf__Settings *b);

/* Likewise, by which they would judge the same results otherwise. */
const char *settings_verdict_difference(const Tf__Settings *a, const Tf__Settings *b);

/* Without "." and "..", and with the links of its folder resolved. The caller frees it. */
char *settings_absolute(const char *path);
