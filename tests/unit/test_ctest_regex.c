#include "worker/adapters/ctest/regex.h"

#include <string.h>

/* Feeds the text a byte at a time, as a pipe may. */
static bool found(const char *pattern, const char *text)
{
    g_autoptr(CtestRegex) regex = ctest_regex_new(pattern);
    g_assert_nonnull(regex);
    for (; *text; text++)
        ctest_regex_feed(regex, text, 1);
    return ctest_regex_found(regex);
}

static void test_dialect(void)
{
    /* A pattern, a text that has it, and one that does not. */
    static const char *const cases[][3] = {
        {"^b", "b\na", "a\nb"}, {"a$", "b\na", "a\n"},    {"a.b", "a\nb", "ab"},
        {"\\d", "d", "1"},      {"a{2}", "a{2}", "aa"},   {"[\\n]", "\\", "\n"},
        {"[]a]", "]", "b"},     {"[^]a-c]", "d", "]abc"}, {"[+-]", "-", ","},
        {"^(a|)$", "", "b"},    {"[à-ü]", "é", "e"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_assert_true(found(cases[i][0], cases[i][1]));
        g_assert_false(found(cases[i][0], cases[i][2]));
    }
}

static void test_malformed(void)
{
    static const char *const patterns[] = {"(", "a)", "[a", "[]", "*a", "a**", "a\\", "[b-a]"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        g_assert_null(ctest_regex_new(patterns[i]));
}

static char *random_text(GRand *random, const char *const *parts, int n_parts)
{
    GString *text = g_string_new(NULL);
    for (int count = g_rand_int_range(random, 0, 8); count > 0; count--)
        g_string_append(text, parts[g_rand_int_range(random, 0, n_parts)]);
    return g_string_free(text, false);
}

/* Where the two dialects agree, so must the answers. */
static void test_against_gregex(void)
{
    static const char *const syntax[] = {"a", "b", ".", "[^a]", "(", ")",
                                         "|", "*", "+", "?",    "^", "$"};
    static const char *const letters[] = {"a", "b", "\n"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int compared = 0;
    for (int round = 0; round < 20000; round++) {
        g_autofree char *pattern = random_text(random, syntax, G_N_ELEMENTS(syntax));
        g_autofree char *text = random_text(random, letters, G_N_ELEMENTS(letters));
        g_autoptr(CtestRegex) ours = ctest_regex_new(pattern);
        g_autoptr(GRegex) theirs =
            ours ? g_regex_new(pattern, G_REGEX_DOTALL | G_REGEX_DOLLAR_ENDONLY, 0, NULL) : NULL;
        if (!theirs)
            continue;
        compared++;
        if (found(pattern, text) != g_regex_match(theirs, text, 0, NULL))
            g_error("\"%s\" in \"%s\"", pattern, text);
    }
    g_assert_cmpint(compared, >, 5000);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/ctest-regex/dialect", test_dialect);
    g_test_add_func("/ctest-regex/malformed", test_malformed);
    g_test_add_func("/ctest-regex/against-gregex", test_against_gregex);
    return g_test_run();
}
