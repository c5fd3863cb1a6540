#include "proto/util/excerpt.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "runner/cli/deadline.h"

#include <string.h>

static void test_parse_memory(void)
{
    uint64_t mb = 0;
    g_assert_true(text_parse_memory("1.5 GiB", &mb, NULL));
    g_assert_cmpuint(mb, ==, 1536);
    g_assert_false(text_parse_memory("2\v", &mb, NULL));
    g_assert_false(text_parse_memory("2g\n", &mb, NULL));
}

static void test_parse_duration(void)
{
    static const struct {
        const char *text;
        uint64_t ms;
    } good[] = {{"90", 90000}, {"90s", 90000}, {"5m", 300000},    {"1h30m", 5400000},
                {"0.5s", 500}, {"250ms", 250}, {"2d", 172800000}, {"1h 30m", 5400000}};
    for (size_t i = 0; i < G_N_ELEMENTS(good); i++) {
        uint64_t ms;
        g_assert_true(text_parse_duration(good[i].text, &ms, NULL));
        g_assert_cmpuint(ms, ==, good[i].ms);
    }
    static const char *const bad[] = {"",    "0",    "-5",     "5 minuets", "1h30",           "m",
                                      "1e3", "0x10", "1.2.3s", "1:30",      "99999999999999h"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        uint64_t ms;
        g_autoptr(GError) error = NULL;
        g_assert_false(text_parse_duration(bad[i], &ms, &error));
        g_assert_nonnull(strstr(error->message, bad[i]));
    }
}

static void test_slurm_time(void)
{
    g_assert_cmpint(deadline_parse_slurm_time("0:59"), ==, 59000);
    g_assert_cmpint(deadline_parse_slurm_time("1:02:03\n"), ==, 3723000);
    g_assert_cmpint(deadline_parse_slurm_time("2-00:00:01"), ==, 172801000);
    g_assert_cmpint(deadline_parse_slurm_time("UNLIMITED"), <, 0);
    g_assert_cmpint(deadline_parse_slurm_time(""), <, 0);
}

static void test_numbers(void)
{
    g_assert_cmpstr(text_duration(12000).text, ==, "12ms");
    g_assert_cmpstr(text_duration(3449000).text, ==, "3.4s");
    g_assert_cmpstr(text_duration(59990000).text, ==, "1m00s");
    g_assert_cmpstr(text_duration(31449000000).text, ==, "8h44m");
    g_assert_cmpstr(text_count(0).text, ==, "0");
    g_assert_cmpstr(text_count(130104).text, ==, "130,104");
    g_assert_cmpstr(text_count(UINT64_MAX).text, ==, "18,446,744,073,709,551,615");
}

static void test_matches(void)
{
    g_assert_true(text_matches("distributed/*", "distributed/fsdp/test_a"));
    g_assert_true(text_matches("test_a[1]", "test_a[1]"));
    g_assert_false(text_matches("test_a[1]", "test_a1"));
    g_assert_true(text_is_close("resmue", "resume"));
    g_assert_false(text_is_close("list", "diff"));
}

static void test_printable(void)
{
    static const char hostile[] = "a\033[31mb\033]0;x\a\r\n\xff\0c\xc3\xa9\xc2\x9b";
    g_autofree char *text = text_printable(hostile, sizeof hostile - 1);
    g_assert_cmpstr(text, ==, "ab\\x1b]0;x\\x07\n\\xff\\x00c\xc3\xa9\\x9b");
    g_autofree char *line = text_one_line("a\r\n\tb");
    g_assert_cmpstr(line, ==, "a\\x0d\\n\\tb");
}

static void test_cap_keeps_whole_characters(void)
{
    g_autoptr(GString) text = g_string_new("<");
    for (int i = 0; i < 100; i++)
        g_string_append(text, "\xe2\x82\xac");
    g_string_append_c(text, '>');
    for (size_t max = 64; max < 320; max++) {
        g_autofree char *capped = text_cap(text->str, max);
        g_assert_cmpuint(strlen(capped), <=, max);
        g_assert_true(g_utf8_validate(capped, -1, NULL));
        g_assert_true(g_str_has_prefix(capped, "<") && g_str_has_suffix(capped, ">"));
    }
}

static void test_shell_word(void)
{
    g_autofree char *plain = text_shell_word("T::test_a"), *odd = text_shell_word("a $(b)'");
    g_assert_cmpstr(plain, ==, "T::test_a");
    g_assert_cmpstr(odd, ==, "'a $(b)'\\'''");
}

static void test_excerpt_of_output(void)
{
    enum { KEPT = LIMIT_OUTPUT_HEAD_BYTES + LIMIT_OUTPUT_TAIL_BYTES };
    g_auto(Excerpt) excerpt = excerpt_for_output();
    excerpt_add(&excerpt, "head", 4);
    for (int i = 0; i < KEPT + 1000000 - 8; i++)
        excerpt_add(&excerpt, ".", 1);
    excerpt_add(&excerpt, "tail", 4);
    g_autoptr(GString) text = excerpt_text(&excerpt);
    const char *note = "\n[... 1,000,000 bytes cut ...]\n";
    g_assert_true(g_str_has_prefix(text->str, "head") && g_str_has_suffix(text->str, "tail"));
    g_assert_true(g_str_has_prefix(text->str + LIMIT_OUTPUT_HEAD_BYTES, note));
    g_assert_cmpuint(text->len, ==, KEPT + strlen(note));
}

static void test_excerpt_of_tail(void)
{
    g_auto(Excerpt) excerpt = excerpt_for_tail(12);
    excerpt_add_line(&excerpt, "far more than twice as much as is kept\n  the end\n");
    g_autoptr(GString) text = excerpt_text(&excerpt);
    g_assert_cmpstr(text->str, ==, "\n  the end\n\n");
    g_autofree char *line = excerpt_last_line(&excerpt);
    g_assert_cmpstr(line, ==, "the end");
}

static void test_excerpt_of_traceback(void)
{
    Excerpt excerpt = {0};
    g_autofree char *line = g_strnfill((size_t)3 * LIMIT_TRACEBACK_BYTES, 'x');
    excerpt_add_line(&excerpt, " \n\n  first");
    excerpt_add_line(&excerpt, line);
    g_autofree char *text = excerpt_take(&excerpt), *nothing = excerpt_take(&excerpt);
    g_assert_true(g_str_has_prefix(text, "  first\nxx") && g_str_has_suffix(text, "xx"));
    g_assert_cmpuint(strlen(text), <=, LIMIT_TRACEBACK_BYTES);
    g_assert_cmpstr(nothing, ==, "");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/text/parse-memory", test_parse_memory);
    g_test_add_func("/text/parse-duration", test_parse_duration);
    g_test_add_func("/text/slurm-time", test_slurm_time);
    g_test_add_func("/text/numbers", test_numbers);
    g_test_add_func("/text/matches", test_matches);
    g_test_add_func("/text/printable", test_printable);
    g_test_add_func("/text/cap-keeps-whole-characters", test_cap_keeps_whole_characters);
    g_test_add_func("/text/shell-word", test_shell_word);
    g_test_add_func("/excerpt/output", test_excerpt_of_output);
    g_test_add_func("/excerpt/tail", test_excerpt_of_tail);
    g_test_add_func("/excerpt/traceback", test_excerpt_of_traceback);
    return g_test_run();
}
