#include "proto/util/text.h"
#include "reports/known/known.h"
#include "tests/unit/sample_run.h"

/* A run with these entries, on an A100 named n1 and an MI250 named n2. */
static Run *run_with(const char *text)
{
    g_autoptr(Sample) sample = sample_new();
    g_autoptr(GError) error = NULL;
    known_parse(text, strlen(text), "known.txt", sample->plan->settings, &error);
    g_assert_no_error(error);
    sample_environment(sample, "n1", "gpu.model", "NVIDIA A100-SXM4-80GB", "gpu.arch", "sm_80",
                       "arch", "x86_64", NULL);
    sample_environment(sample, "n2", "gpu.model", "AMD Instinct MI250X", "gpu.arch", "gfx90a",
                       NULL);
    return sample_load(sample);
}

static void test_lines(void)
{
    static const struct {
        const char *text, *test, *node, *reason; /* No reason: it is not covered. */
    } cases[] = {
        {"nn::T::a", "T::a", "n1", ""},
        {"nn::T::a", "T::ab", "n1", NULL},
        {"\xef\xbb\xbf# note\r\n\r\n\t nn::T::a \t# see #12 \r\n", "T::a", "n1", "see #12"},
        {"\033[31mnn::a\033[0m\u00a0if\u00a0gpu=A100", "a", "n1", ""},
        {"nn.py::T::a", "T::a", "n1", ""},
        {"nn::a[x # \"y\" gpu=1]  # why", "a[x # \"y\" gpu=1]", "n1", "why"},
        {"nn::a[x]", "ax", "n1", NULL},
        {"nn::adds two numbers # why", "adds two numbers", "n1", "why"},
        {"nn::a#2", "a#2", "n1", ""},
        {"nn::a[\\n]", "a[\\n]", "n1", ""},
        {"n?::T::*", "T::a[1]", "n1", ""},
        {"*conv*", "T::test_conv2d", "n1", ""},
        {"*", "(load)", "n1", NULL},
        {"\"nn::a[*]\"", "a[*]", "n1", ""},
        {"\"nn::a[*]\"", "a[1]", "n1", NULL},
        {"nn::* # glob\nnn::a # name", "a", "n1", "name"},
        {"*test # first\nnn::* # second", "test", "n1", "first"},
        {"nn::a if gpu=a100 # why", "a", "n1", "why"},
        {"nn::a if gpu=a100", "a", "n2", NULL},
        {"nn::a if gpu=a100", "a", "unknown", NULL},
        {"nn::a if gpu=A10", "a", "n1", NULL},
        {"nn::a GPU = Instinct MI2* and arch=gfx90a", "a", "n2", ""},
        {"nn::a gpu=\"NVIDIA A100\" arch=sm_90", "a", "n1", NULL},
        {"nn::a arch=x86_64", "a", "n1", ""},
        {"nn::a arch=sm_80 # one\nnn::a arch=gfx90a # two", "a", "n2", "two"},
        {"nn::a arch=gfx90a", "a", NULL, ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Run) run = run_with(cases[i].text);
        g_autoptr(KnownIndex) index = known_index_new(run->plan->settings, run->environments);
        const Tf__KnownFailure *entry =
            known_index_find(index, "nn", cases[i].test, cases[i].node, NULL);
        if (g_strcmp0(entry ? entry->reason : NULL, cases[i].reason) != 0)
            g_error("\"%s\" is wrong for %s", cases[i].text, cases[i].test);
    }
}

static void test_recorded_failures(void)
{
    static const char message[] = "KeyError: no 12 in /tmp/a";
    static const struct {
        const char *text;
        Tf__Outcome outcome;
        const char *reason; /* No reason: it is not known. */
    } cases[] = {
        {"nn::a", O(CRASHED), ""},
        {"nn::a", O(SKIPPED), ""},
        {"nn::a if outcome=failed", O(ERROR), ""},
        {"nn::a if outcome=failed", O(CRASHED), NULL},
        {"nn::a if outcome=failed", O(SKIPPED), NULL},
        {"nn::a if outcome=failed", O(PASSED), ""},
        {"nn::a if outcome=skipped", O(SKIPPED), ""},
        {"nn::a if outcome=skipped", O(FAILED), NULL},
        {"nn::a if outcome=missing", O(FAILED), NULL},
        {"nn::a if Outcome = Timed out # slow", O(TIMED_OUT), "slow"},
        {"nn::a outcome=TIMEOUT", O(TIMED_OUT), ""},
        {"nn::a outcome=crash", O(CRASHED), ""},
        {"nn::a outcome=crash", O(FAILED), NULL},
        {"nn::a outcome=failed failures=2", O(FAILED), ""},
        {"nn::a outcome=failed failures=1", O(FAILED), NULL},
        {"nn::a outcome=failed message=\"KeyError: no 7...\"", O(FAILED), "KeyError: no 7..."},
        {"nn::a outcome=failed message=KeyError: no # why", O(FAILED), "why"},
        {"nn::a outcome=failed message=ValueError", O(FAILED), NULL},
        {"nn::a outcome=crashed message=ValueError", O(CRASHED), NULL},
        {"nn::a outcome=crashed # one\nnn::a outcome=failed # two", O(FAILED), "two"},
        {"nn::a outcome=crashed # name\nnn::* outcome=failed # glob", O(FAILED), "glob"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sample) sample = sample_new();
        const char *text = cases[i].text;
        g_assert_true(known_parse(text, strlen(text), "known.txt", sample->plan->settings, NULL));
        sample_suite(sample, "nn");
        sample_test(sample, "a", cases[i].outcome, message)->failures = 2;
        g_autoptr(Run) run = sample_load(sample);
        const Tf__KnownFailure *entry = sample_find(run, "nn", "a")->known;
        if (g_strcmp0(entry ? entry->reason : NULL, cases[i].reason) != 0)
            g_error("\"%s\" is wrong for %s", text, outcome_name(cases[i].outcome));
    }
}

static void test_fault_behind_a_known_one(void)
{
    const char crash[] = "nn::(exit) outcome=crashed", error[] = "nn::(exit) outcome=error";
    g_autoptr(Sample) sample = sample_new();
    g_assert_true(known_parse(crash, strlen(crash), "known.txt", sample->plan->settings, NULL));
    sample_suite(sample, "nn");
    sample_test(sample, "a", O(PASSED), "");
    sample_test(sample, "(exit)", O(ERROR), "OSError: in the teardown");
    sample_test(sample, "(exit)", O(CRASHED), "killed");
    g_autoptr(Run) run = sample_load(sample);
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_FAILED);
    g_autofree char *report = sample_report(run, table_write);
    assert_contains(report, "OSError: in the teardown");
    assert_contains(report, "known only as crashed");

    g_assert_true(known_parse(error, strlen(error), "known.txt", sample->plan->settings, NULL));
    g_assert_cmpint(sample_verdict(sample), ==, VERDICT_PASSED);
}

static void test_errors(void)
{
    static const char *const cases[][2] = {
        {"a::b\r\n\r\ntest_nn\r\n", "known.txt:3: \"test_nn\" is not SUITE::TEST"},
        {"a::", "lacks its test"},
        {"a::b if gpus=A100", "\"gpus=\" is not a condition"},
        {"a::b if gpu != A100", "known.txt:1: "},
        {"a::b if A100", "a condition is"},
        {"a::b[1] if A100", "a condition is"},
        {"a::b if gpu= # why", "gpu= has no value"},
        {"a::b gpu=A gpu=B", "twice"},
        {"a::b outcome=failed failures=1 failures=2", "twice"},
        {"a::b outcome=passed", "failed, error, crashed, timed_out, xpassed, skipped, missing"},
        {"a::b outcome=failed,crashed", "write a line for each"},
        {"a::b outcome=-", "is not one of"},
        {"a::b outcome=failed failures=0", "from 1 up"},
        {"a::b outcome=failed failures=two", "from 1 up"},
        {"a::b outcome=failed message=\u201cboom\u201d", "straight double quotes"},
        {"a::b message=boom", "need an outcome"},
        {"\"a::b", "closing quote"},
        {"\"a::b\" why", "a reason follows a #"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Tf__Settings) settings = message_new(&tf__settings__descriptor);
        g_autoptr(GError) error = NULL;
        if (known_parse(cases[i][0], strlen(cases[i][0]), "known.txt", settings, &error))
            g_error("\"%s\" was accepted", cases[i][0]);
        assert_contains(error->message, cases[i][1]);
    }
}

static void test_utf16(void)
{
    static const char text[] = "\xff\xfe"
                               "a\0:\0:\0\xe9\0\r\0\n";
    g_autoptr(Tf__Settings) settings = message_new(&tf__settings__descriptor);
    g_assert_true(known_parse(text, sizeof text, "known.txt", settings, NULL));
    g_assert_cmpuint(settings->n_known_failures, ==, 1);
    g_assert_cmpstr(settings->known_failures[0]->test, ==, "\u00e9");
    g_assert_false(known_parse(text, sizeof text - 1, "known.txt", settings, NULL));
}

static char *random_text(GRand *random, const char *const *pieces, int count)
{
    GString *text = g_string_new(NULL);
    for (int length = g_rand_int_range(random, 1, 7); length > 0; length--)
        g_string_append(text, pieces[g_rand_int_range(random, 0, count)]);
    return g_string_free(text, false);
}

static void test_any_name_reads_back(void)
{
    static const char *const pieces[] = {"a",  " ",   "#",    "[",    "]",      "\"",
                                         "'",  "\\",  "*",    "?",    "\n",     "\t",
                                         "::", ".py", " if ", "gpu=", "\u00a0", "\033"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 20000; i++) {
        g_autofree char *tail = random_text(random, pieces, G_N_ELEMENTS(pieces));
        g_autofree char *suite =
            g_strconcat(i % 2 ? "s" : pieces[i / 2 % 12], i % 3 ? "" : ".py", NULL);
        g_autofree char *reason = random_text(random, pieces, G_N_ELEMENTS(pieces));
        Tf__KnownFailure entry = TF__KNOWN_FAILURE__INIT;
        entry.suite = suite;
        entry.test = tail;
        entry.reason = i % 5 ? reason : "";
        entry.gpu = i % 7 ? "" : "RTX 3090";
        entry.outcome = i % 11 < 5 ? "" : "failed";
        entry.message = i % 11 < 8 ? "" : tail;
        entry.exact = true;

        g_autofree char *line = known_line(&entry);
        g_autoptr(Tf__Settings) read = message_new(&tf__settings__descriptor);
        g_assert_true(known_parse(line, strlen(line), "known.txt", read, NULL));
        g_assert_cmpuint(read->n_known_failures, ==, 1);
        g_assert_cmpstr(read->known_failures[0]->suite, ==, suite);
        g_assert_cmpstr(read->known_failures[0]->test, ==, tail);
        g_assert_cmpstr(read->known_failures[0]->gpu, ==, entry.gpu);
        g_assert_cmpstr(read->known_failures[0]->message, ==, entry.message);
        g_assert_true(read->known_failures[0]->exact || !strpbrk(line, "*?") ||
                      !(strpbrk(suite, "*?") || strpbrk(tail, "*?")));
    }
}

static void test_index_agrees_with_trying_every_glob(void)
{
    static const char *const pieces[] = {"ab", "abc", "ca", "b", "*", "?"};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(GString) file = g_string_new(NULL);
    for (int i = 0; i < 300; i++) {
        g_autofree char *glob = random_text(random, pieces, G_N_ELEMENTS(pieces));
        g_string_append_printf(file, "*::c%sa\n", glob);
    }
    g_autoptr(Run) run = run_with(file->str);
    g_autoptr(KnownIndex) index = known_index_new(run->plan->settings, run->environments);
    const Tf__Settings *settings = run->plan->settings;
    for (int i = 0; i < 1000; i++) {
        g_autofree char *name = random_text(random, pieces, 4);
        const Tf__KnownFailure *first = NULL;
        for (size_t e = 0; !first && e < settings->n_known_failures; e++)
            if (text_matches(settings->known_failures[e]->test, name))
                first = settings->known_failures[e];
        g_assert_true(known_index_find(index, "s", name, NULL, NULL) == first);
    }
}

static void test_verdict(void)
{
    const char text[] = "nn::a\nbroken::*\n";
    g_autoptr(Sample) sample = sample_new();
    g_assert_true(known_parse(text, strlen(text), "known.txt", sample->plan->settings, NULL));
    sample_suite(sample, "nn");
    sample_test(sample, "a", TF__OUTCOME__FAILED, "boom");
    g_autoptr(Run) accepted = sample_load(sample);
    g_assert_cmpint(accepted->judgement.verdict, ==, VERDICT_PASSED);

    sample_suite(sample, "broken");
    sample_test(sample, "(load)", TF__OUTCOME__ERROR, "ImportError");
    g_autoptr(Run) unloaded = sample_load(sample);
    g_assert_cmpint(unloaded->judgement.verdict, ==, VERDICT_FAILED);
    g_assert_cmpuint(unloaded->totals.known, ==, 1);
}

static void test_stale_entries(void)
{
    const char text[] = "nn::a\nnn::typo\nnn::b*\nother::c\n";
    g_autoptr(Sample) sample = sample_new();
    g_assert_true(known_parse(text, strlen(text), "known.txt", sample->plan->settings, NULL));
    sample_suite(sample, "nn");
    sample_test(sample, "a", TF__OUTCOME__PASSED, "");
    g_autoptr(Run) run = sample_load(sample);
    g_autofree char *report = sample_report(run, table_write);
    assert_contains(report, "name no test:\n  nn::typo\n  other::c\n\n");

    MESSAGE_APPEND(run->plan->settings, include, g_strdup("nn"));
    g_autofree char *among_included = sample_report(run, table_write);
    assert_contains(among_included, "name no test:\n  nn::typo\n\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/known/lines", test_lines);
    g_test_add_func("/known/recorded-failures", test_recorded_failures);
    g_test_add_func("/known/fault-behind-a-known-one", test_fault_behind_a_known_one);
    g_test_add_func("/known/errors", test_errors);
    g_test_add_func("/known/utf16", test_utf16);
    g_test_add_func("/known/any-name-reads-back", test_any_name_reads_back);
    g_test_add_func("/known/index-agrees", test_index_agrees_with_trying_every_glob);
    g_test_add_func("/known/verdict", test_verdict);
    g_test_add_func("/known/stale-entries", test_stale_entries);
    return g_test_run();
}
