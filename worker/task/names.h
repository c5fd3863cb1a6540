/* names.h - turning the names that a framework gives its tests into the same ones in every run. */
#pragma once

#include "proto/message.h"

/* Masks memory addresses, mends invalid UTF-8, shortens with a hash, and numbers repeats from "#2"
 * on. Fails past the limits of proto/util/limits.h. Free the result with g_strfreev. */
char **names_settle(char *const *raw, size_t count, GError **error);

/* Equal only for lists of equal names and fingerprints. The caller frees it. */
char *names_hash(const Tf__TestList *list);
