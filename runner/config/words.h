/* words.h - the words of a value in the configuration file. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Splits like a shell: at blanks, with quotes, backslashes, $NAME and ${NAME}. A variable's value
 * is never split. Free the result with g_strfreev. */
char **config_words(const char *text, GError **error);

/* Whether the first `length` bytes are a name for a variable. */
bool config_word_is_variable(const char *word, size_t length);
