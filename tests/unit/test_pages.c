/* Markdown and HTML, as far as they can be judged without a browser. */
#include "reports/compare/compare.h"
#include "tests/unit/sample_run.h"

static void test_markdown_keeps_text_as_text(void)
{
    const char *hostile = "`|<img src=x> @someone [a](http://example.org) \033]0;x\a\n# big";
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, hostile);
    sample_test(sample, hostile, TF__OUTCOME__FAILED, hostile);
    sample_test(sample, "test_plain[*]", TF__OUTCOME__FAILED, "KeyError: '@x'");
    MESSAGE_APPEND(sample->plan, warnings, g_strdup("# see #12, www.example.org or **@someone**"));
    g_autoptr(Run) run = sample_load(sample);
    g_autofree char *text = sample_report(run, markdown_write);

    static const char *const absent[] = {"<img", "@someone", "[a]",  "://",  "\033", "\n# ",
                                         "`|",   "- #",      "#12,", "www.", "**@"};
    for (size_t i = 0; i < G_N_ELEMENTS(absent); i++)
        assert_lacks(text, absent[i]);
    assert_contains(text, "`KeyError: '@x'`");
    assert_contains(text, "<code>&#96;&#124;&lt;img src=x&gt; @&#8288;someone");
}

/* Every test fails in its own way, with text that neither escapes nor deflates well. */
static Run *run_of_many_failures(Sample *sample, int count)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    char noise[2000] = {0};
    for (int i = 0; i < count; i++) {
        for (size_t j = 0; j < sizeof noise - 1; j++)
            noise[j] = "<|`abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"[g_rand_int_range(
                random, 0, 55)];
        if (i % 20 == 0)
            sample_suite(sample, noise + 1900);
        Tf__Attempt *attempt = sample_test(sample, noise + 1800, TF__OUTCOME__FAILED, noise + 1700);
        message_set(&attempt->traceback, noise);
    }
    return sample_load(sample);
}

static void test_sizes_are_bounded(void)
{
    g_autoptr(Sample) before = sample_new();
    g_autoptr(Sample) sample = sample_new();
    g_autoptr(Run) old = sample_load(before);
    g_autoptr(Run) run = run_of_many_failures(sample, 4000);
    run->comparison = compare_runs(old, run);

    g_autofree char *markdown = sample_report(run, markdown_write);
    g_assert_cmpuint(strlen(markdown), <=, 65536);
    g_assert_cmpuint(strlen(markdown), >, 20000);
    assert_contains(markdown, "<b>New failures</b> (4,000)");

    g_autofree char *html = sample_report(run, html_write);
    g_assert_cmpuint(strlen(html), <, 5000000);
    g_assert_true(g_str_has_suffix(html, "</html>\n"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/pages/markdown-keeps-text-as-text", test_markdown_keeps_text_as_text);
    g_test_add_func("/pages/sizes-are-bounded", test_sizes_are_bounded);
    return g_test_run();
}
