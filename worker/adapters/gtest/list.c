#include "worker/adapters/gtest/list.h"

#include "proto/message.h"

#include <string.h>

static const char *name_of(json_t *object)
{
    const char *name = json_string_value(json_object_get(object, "name"));
    return name ? name : "";
}

/* Where char is signed, GoogleTest writes each byte of UTF-8 as a character of its own. */
static char *whole_name(json_t *group, json_t *test)
{
    g_autofree char *name = g_strconcat(name_of(group), ".", name_of(test), NULL);
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (const char *at = name; *at; at = g_utf8_next_char(at)) {
        if (g_utf8_get_char(at) > G_MAXUINT8)
            return g_steal_pointer(&name);
        g_string_append_c(bytes, (char)g_utf8_get_char(at));
    }
    return g_strdup(g_utf8_validate(bytes->str, -1, NULL) ? bytes->str : name);
}

static bool read_json(const char *path, GPtrArray *names)
{
    g_autoptr(json_t) root = json_load_file(path, JSON_ALLOW_NUL, NULL);
    json_t *groups = json_object_get(root, "testsuites");
    size_t i, j;
    json_t *group, *test;
    json_array_foreach (groups, i, group)
        json_array_foreach (json_object_get(group, "testsuite"), j, test)
            g_ptr_array_add(names, whole_name(group, test));
    return json_is_array(groups);
}

/* "Suite." at the margin, then "  Test" for each test; a parameter may follow "  # ". */
static bool read_text(const char *output, GPtrArray *names)
{
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    const char *group = NULL;
    for (char **line = lines; *line; line++) {
        char *comment = strstr(*line, "  # ");
        if (comment)
            *comment = '\0';
        if (!strchr(*line, ' ') && g_str_has_suffix(*line, "."))
            group = *line;
        else if (group && strspn(*line, " ") == 2 && (*line)[2] && !strchr(*line + 2, ' '))
            g_ptr_array_add(names, g_strconcat(group, *line + 2, NULL));
    }
    return names->len > 0;
}

GPtrArray *gtest_list_read(const char *json_path, const char *output)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    return read_json(json_path, names) || read_text(output, names) ? g_steal_pointer(&names) : NULL;
}

bool gtest_list_is_disabled(const char *name)
{
    return g_str_has_prefix(name, "DISABLED_") || strstr(name, ".DISABLED_") ||
           strstr(name, "/DISABLED_");
}

void gtest_list_append_pattern(GString *filter, const char *name)
{
    /* A filter has no escapes, so what it would take for syntax becomes a wildcard. */
    for (; *name; name++)
        g_string_append_c(filter, strchr(":-*", *name) ? '?' : *name);
}
