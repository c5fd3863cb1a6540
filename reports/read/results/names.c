#include "reports/read/results/names.h"

#include "reports/read/text/pattern.h"

#include <string.h>

char *names_suite_of_file(const char *path)
{
    char *suite = g_strdelimit(g_strdup(path), "\\", '/');
    const char *start = suite;
    while (after_prefix(start, "./") || after_prefix(start, "../"))
        start = strchr(start, '/') + 1;
    const char *installed = g_strrstr(start, "-packages/");
    if (installed)
        start = strchr(installed, '/') + 1;
    memmove(suite, start, strlen(start) + 1);
    if (g_str_has_suffix(suite, ".py"))
        suite[strlen(suite) - 3] = '\0';
    return suite;
}

/* Classes start at the first capital after the last part that is named like a file of tests. */
static size_t count_module_parts(char **parts)
{
    size_t count = 0;
    for (size_t i = 0; parts[i]; i++)
        if (after_prefix(parts[i], "test_") || g_str_has_suffix(parts[i], "_test"))
            count = i + 1;
    while (parts[count] && !g_ascii_isupper(parts[count][parts[count][0] == '_']))
        count++;
    return count;
}

void names_split_dotted(const char *dotted, char **suite, char **classes)
{
    g_auto(GStrv) parts = g_strsplit(dotted, ".", -1);
    /* Markdown takes the underscores of __main__ for emphasis. */
    bool is_main = parts[0] && (g_str_equal(parts[0], "__main__") || g_str_equal(parts[0], "main"));
    size_t count = is_main ? 1 : count_module_parts(parts);
    *classes = g_strjoinv("::", parts + count);

    char *first_class = g_steal_pointer(&parts[count]);
    *suite = is_main ? g_strdup("") : g_strjoinv("/", parts);
    parts[count] = first_class;
}

char *names_test(const char *classes, const char *function)
{
    return g_strconcat(classes, *classes ? "::" : "", function, NULL);
}

size_t names_variant_length(const char *suite)
{
    const char *slash = strchr(suite, '/');
    return slash && slash[1] && after_prefix(suite, "dist-") ? (size_t)(slash - suite) : 0;
}
