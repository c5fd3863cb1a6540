#include "runner/config/words.h"

#include "proto/util/error.h"

#include <string.h>

static size_t variable_length(const char *text)
{
    return g_ascii_isdigit(*text) ? 0 : strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
}

bool config_word_is_variable(const char *word, size_t length)
{
    return length > 0 && variable_length(word) >= length;
}

/* Appends what the $ at `dollar` stands for, and returns the last character that it used. */
static const char *expand(const char *dollar, GString *word)
{
    bool braced = dollar[1] == '{';
    const char *start = dollar + 1 + braced;
    size_t length = variable_length(start);
    if (length == 0 || (braced && start[length] != '}')) {
        g_string_append_c(word, '$');
        return dollar;
    }
    g_autofree char *name = g_strndup(start, length);
    const char *value = g_getenv(name);
    g_string_append(word, value ? value : "");
    return start + length - !braced;
}

/* Returns where the word ends, or NULL if it ends inside quotes. */
static const char *read_word(const char *at, GString *word)
{
    char quote = 0;
    for (; *at && (quote || !g_ascii_isspace(*at)); at++) {
        if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
        else if (*at == '$' && quote != '\'')
            at = expand(at, word);
        else if (*at == '\\' && at[1] && quote != '\'' && (!quote || strchr("\"\\$", at[1])))
            g_string_append_c(word, *++at);
        else
            g_string_append_c(word, *at);
    }
    return quote ? NULL : at;
}

char **config_words(const char *text, GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    for (const char *at = text; *at;) {
        if (g_ascii_isspace(*at) || g_str_has_prefix(at, "\\\n")) {
            at++;
            continue;
        }
        GString *word = g_string_new(NULL);
        at = read_word(at, word);
        g_ptr_array_add(words, g_string_free(word, false));
        if (!at) {
            fail(error, "a quote is not closed in: %s", text);
            return NULL;
        }
    }
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&words), false);
}
