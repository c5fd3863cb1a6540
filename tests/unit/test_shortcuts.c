#include "worker/task/shortcuts.h"

#include <string.h>

static bool is_among(uint32_t index, void *digits)
{
    return strchr(digits, (int)('0' + index)) != NULL;
}

static void append_letters(GString *trace, uint32_t taken)
{
    static const char letters[] = "SRTFGC"; /* By bit. */
    g_string_append(trace, trace->len ? " " : "");
    for (size_t bit = 0; letters[bit]; bit++)
        if (taken & 1U << bit)
            g_string_append_c(trace, letters[bit]);
    g_string_append(trace, taken ? "" : "-");
}

/* In `steps`, a digit is a test that runs, and fails if "!" follows; "|" starts another process,
 * and "T" says that it is forked. `expected` has the initials of each test's shortcuts. */
static void expect(Tf__Suite suite, const char *left_out, const char *steps, const char *expected)
{
    g_autoptr(Shortcuts) shortcuts = shortcuts_new(&suite, is_among, (void *)left_out);
    g_autoptr(GString) trace = g_string_new(NULL);
    for (const char *step = steps; *step; step++) {
        if (*step == '|') {
            shortcuts_start_process(shortcuts);
        } else if (*step == 'T') {
            shortcuts_set_common(shortcuts, TF__SHORTCUT__TEMPLATE);
        } else if (g_ascii_isdigit(*step)) {
            uint32_t index = (uint32_t)g_ascii_digit_value(*step);
            append_letters(trace, shortcuts_end_test(shortcuts, index, step[1] == '!'));
        }
    }
    g_assert_cmpstr(trace->str, ==, expected);
}

static const Tf__Suite plain = TF__SUITE__INIT;

static void test_order(void)
{
    expect(plain, "", "012", "- - -");
    expect(plain, "", "345", "S S S");
    expect(plain, "", "0134", "- - SR SR");
    expect(plain, "", "210", "S SR SR");
    expect(plain, "", "00", "- SR");
}

static void test_left_out_tests_are_not_missed(void)
{
    expect(plain, "0134", "25", "- -");
    expect(plain, "03", "245", "S S S");
    expect(plain, "3", "T213", "ST SRT -");
}

static void test_each_process_starts_anew(void)
{
    expect(plain, "", "T0!12|3!4|0", "T TC TC S SC -");
}

static void test_what_the_reference_does_is_no_shortcut(void)
{
    Tf__Suite suite = plain;
    suite.process_per_test = true;
    expect(suite, "", "T3!1", "T T");
    suite.runs_on_load = true;
    expect(suite, "", "T3!1", "- -");
}

static void test_the_beginning_decides(void)
{
    g_autoptr(Shortcuts) shortcuts = shortcuts_new(&plain, is_among, "");
    shortcuts_begin_test(shortcuts, 0);
    shortcuts_begin_test(shortcuts, 1);
    g_assert_cmpuint(shortcuts_end_test(shortcuts, 1, true), ==, 0);
    g_assert_cmpuint(shortcuts_end_test(shortcuts, 0, true), ==, 0);
    g_assert_cmpuint(shortcuts_end_test(shortcuts, 2, false), ==, TF__SHORTCUT__CASCADE);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/shortcuts/order", test_order);
    g_test_add_func("/shortcuts/left-out", test_left_out_tests_are_not_missed);
    g_test_add_func("/shortcuts/processes", test_each_process_starts_anew);
    g_test_add_func("/shortcuts/reference", test_what_the_reference_does_is_no_shortcut);
    g_test_add_func("/shortcuts/beginning", test_the_beginning_decides);
    return g_test_run();
}
