#include "reports/compare/compare.h"
#include "reports/known/known.h"
#include "tests/unit/sample_run.h"

enum { SECOND_US = 1000 * 1000 };

/* Words such as "nn: a=passed b=failed b=passed c=not_run": a suite, and attempts at its tests. */
static Sample *sample_of(const char *text)
{
    Sample *sample = sample_new();
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        char *sign = strpbrk(*word, ":=");
        bool is_suite = *sign == ':';
        *sign = '\0';
        Tf__Outcome outcome;
        if (is_suite)
            sample_suite(sample, *word);
        else if (outcome_parse(sign + 1, &outcome) && outcome != TF__OUTCOME__NOT_RUN)
            sample_test(sample, *word, outcome, "");
        else
            sample_list(sample, *word);
    }
    return sample;
}

static Tf__Comparison *compare(Sample *old, Sample *new)
{
    g_autoptr(Run) old_run = sample_load(old);
    g_autoptr(Run) new_run = sample_load(new);
    return compare_runs(old_run, new_run);
}

/* `expected` is like "new_failures nn::a nn::b; fixed nn::c", with "; note" for each note. */
static void check(Sample *old, Sample *new, const char *expected)
{
    g_autoptr(Tf__Comparison) comparison = compare(old, new);
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < CHANGE_LISTS; i++) {
        ChangeList list = changes_list(comparison, i);
        if (list.count)
            g_string_append_printf(text, "%s%s", text->len ? "; " : "", list.key);
        for (size_t j = 0; j < list.count; j++)
            g_string_append_printf(text, " %s::%s", list.changes[j]->suite, list.changes[j]->name);
    }
    for (size_t i = 0; i < comparison->n_notes; i++)
        g_string_append(text, text->len ? "; note" : "note");
    g_assert_cmpstr(text->str, ==, expected);
}

static void test_transitions(void)
{
    static const char *const cases[][3] = {
        {"s: a=passed b=skipped", "s: b=skipped a=passed", ""},
        {"s: a=passed b=skipped c=xfailed", "s: a=crashed b=error c=failed",
         "new_failures s::a s::b s::c"},
        {"s: a=failed b=error", "s: a=passed b=failed", "fixed s::a; still_failing s::b"},
        {"s: a=failed b=error c=crashed d=crashed", "s: a=crashed b=timed_out c=failed d=crashed",
         "new_failures s::a s::b s::c; still_failing s::d"},
        {"s: a=crashed a=failed", "s: a=crashed", "new_failures s::a"},
        {"s: a=passed (exit)=crashed", "s: a=passed (exit)=error (exit)=crashed",
         "new_failures s::(exit)"},
        {"s: a=passed (exit)=error (exit)=crashed", "s: a=passed (exit)=crashed (exit)=error",
         "still_failing s::(exit)"},
        {"s: a=passed b=failed", "s: a=skipped b=skipped", "newly_skipped s::a s::b"},
        {"s: a=passed b=passed t: c=passed", "s: a=passed", "missing s::b t::c"},
        {"s: a=passed", "s: a=passed b=passed t: c=failed", "new_failures t::c; added s::b t::c"},
        {"s: a=passed", "s: a=failed a=passed", "flaky s::a"},
        {"s: a=passed", "s: (load)=error", "new_failures s::(load); missing s::a; note"},
        {"s: (load)=error", "s: (load)=crashed", "new_failures s::(load); note"},
        {"s: (load)=error", "s: (load)=error", "still_failing s::(load); note"},
        {"s: (load)=error", "s: a=passed b=failed", "new_failures s::b; fixed s::(load)"},
        {"s: a=passed (exit)=crashed", "s: a=passed", "fixed s::(exit)"},
        {"s: a=passed b=passed", "s: a=passed b=not_run", "missing s::b; note"},
        {"s: a=passed", "s: a=passed b=not_run", "missing s::b; added s::b; note"},
        {"s: a=passed b=not_run", "s: a=passed b=not_run", "note"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sample) old = sample_of(cases[i][0]);
        g_autoptr(Sample) new = sample_of(cases[i][1]);
        check(old, new, cases[i][2]);
    }
}

static void test_unselected_suites(void)
{
    g_autoptr(Sample) old = sample_of("nn: a=passed nn_gone: b=passed ops: c=failed");
    g_autoptr(Sample) included = sample_of("nn: a=passed");
    MESSAGE_APPEND(included->plan->settings, include, g_strdup("nn*"));
    check(old, included, "missing nn_gone::b");

    g_autoptr(Sample) folder = sample_of("nn/a: a=passed nn/b: b=passed");
    for (const char **pattern = (const char *[]){"nn/", "nn/*.py", NULL}; *pattern; pattern++) {
        g_autoptr(Sample) rest = sample_of("nn/a: a=passed");
        MESSAGE_APPEND(rest->plan->settings, include, g_strdup(*pattern));
        check(folder, rest, "missing nn/b::b");
    }

    g_autoptr(Sample) excluded = sample_of("nn: a=passed");
    Tf__Exclusion *exclusion = message_new(&tf__exclusion__descriptor);
    message_set(&exclusion->suite, "ops");
    MESSAGE_APPEND(excluded->plan, excluded, exclusion);
    MESSAGE_APPEND(excluded->plan->settings, exclude, g_strdup("nn_*"));
    check(old, excluded, "");

    g_autoptr(Sample) narrowed = sample_of("nn: a=passed");
    MESSAGE_APPEND(old->plan->settings, paths, g_strdup("/t"));
    MESSAGE_APPEND(narrowed->plan->settings, paths, g_strdup("/t/nn.py"));
    message_set(&old->plan->suites[2]->path, "/t/ops.py");
    check(old, narrowed, "missing nn_gone::b");
}

static void test_unselected_tests(void)
{
    g_autoptr(Sample) old = sample_of("s: a=passed b=passed");
    g_autoptr(Sample) only = sample_of("s: a=passed");
    MESSAGE_APPEND(only->plan->suites[0], only, g_strdup("a"));
    check(old, only, "");

    g_autoptr(Sample) new = sample_of("s: a=passed");
    MESSAGE_APPEND(new->plan->settings, framework_args, g_strdup("-v"));
    check(old, new, "missing s::b");
    MESSAGE_APPEND(new->plan->settings, framework_args, g_strdup("-ka"));
    check(old, new, "note");
    MESSAGE_APPEND(old->plan->settings, framework_args, g_strdup("-ka"));
    check(old, new, "missing s::b");
}

static void test_incomplete(void)
{
    g_autoptr(Sample) whole = sample_of("s: a=passed b=failed t: c=passed");
    g_autoptr(Sample) cut = sample_of("s: a=passed b=not_run");
    MESSAGE_APPEND(cut->plan, suites, suite_new("t", "python"));
    cut->close->complete = false;
    check(whole, cut, "missing s::b t::c; note");
    check(cut, whole, "new_failures s::b; note");
    g_autoptr(Tf__Comparison) from_cut = compare(cut, whole);
    g_autoptr(Tf__Comparison) from_whole = compare(whole, cut);
    g_assert_true(from_cut->old_incomplete && !from_whole->old_incomplete);
}

static void test_accepted(void)
{
    const char text[] = "s::*\nt::*";
    g_autoptr(Sample) old = sample_of("s: a=passed b=passed c=passed d=failed t: e=passed");
    g_autoptr(Sample) new = sample_of("s: a=failed b=skipped d=failed t: (load)=error");
    g_assert_true(known_parse(text, strlen(text), "known", new->plan->settings, NULL));
    check(
        old, new,
        "new_failures t::(load); missing t::e; accepted s::a s::b s::c; still_failing s::d; note");
}

static void test_accepted_by_outcome(void)
{
    static const char *const cases[][2] = {
        {"s::* outcome=failed", "new_failures s::d s::(exit); missing s::c; newly_skipped s::b; "
                                "accepted s::a"},
        {"s::* outcome=skipped\ns::* outcome=missing",
         "new_failures s::a s::d s::(exit); accepted s::b s::c"},
        {"s::* outcome=crashed", "new_failures s::a; missing s::c; newly_skipped s::b; "
                                 "accepted s::d s::(exit)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sample) old = sample_of("s: a=passed b=passed c=passed d=failed (exit)=error");
        g_autoptr(Sample) new =
            sample_of("s: a=failed b=skipped d=crashed (exit)=crashed (exit)=error");
        const char *text = cases[i][0];
        g_assert_true(known_parse(text, strlen(text), "known", new->plan->settings, NULL));
        check(old, new, cases[i][1]);
    }
}

static void test_says_how_it_failed_before(void)
{
    g_autoptr(Sample) old = sample_of("s:");
    g_autoptr(Sample) new = sample_of("s:");
    sample_test(old, "a", O(FAILED), "AssertionError: 1 != 2");
    sample_test(new, "a", O(ERROR), "Exception: Caused by sample input")->traceback =
        g_strdup("  File \"a\"\nImportError: x");
    sample_test(old, "b", O(FAILED), "boom")->failures = 1;
    sample_test(new, "b", O(FAILED), "boom")->failures = 3;
    g_autoptr(Tf__Comparison) comparison = compare(old, new);
    g_assert_cmpuint(comparison->n_new_failures, ==, 2);
    g_autofree char *other = compare_remark(comparison->new_failures[0]);
    g_assert_cmpstr(other, ==, "ImportError: x; before, failed: AssertionError: 1 != 2");
    g_autofree char *more = compare_remark(comparison->new_failures[1]);
    g_assert_cmpstr(more, ==, "boom; before, 1 failure, not 3");
}

/* A log of 1,000 tests whose first suite has 100, of which `failed` fail. */
static Sample *log_of(const char *text, uint32_t failed)
{
    Sample *sample = sample_of(text);
    MESSAGE_APPEND(sample->plan, imported_from, g_strdup("build.log"));
    Tf__Tally tally = TF__TALLY__INIT;
    tally.tests = 100;
    tally.counts = (uint32_t[]){[TF__OUTCOME__FAILED] = failed};
    tally.n_counts = TF__OUTCOME__FAILED + 1;
    sample_record(sample, RECORD(TALLY, tally, &tally));
    tally.whole_run = true;
    tally.tests = 1000;
    sample_record(sample, RECORD(TALLY, tally, &tally));
    return sample;
}

static void test_logs(void)
{
    g_autoptr(Sample) run = sample_of("s: a=failed b=passed c=passed t: d=failed e=passed");
    g_autoptr(Sample) named = log_of("s: b=failed", 1);
    check(run, named, "new_failures s::b; fixed s::a t::d; note");
    check(named, run, "new_failures s::a t::d; fixed s::b");

    g_autoptr(Sample) one = log_of("s:", 1);
    g_autoptr(Sample) two = log_of("s:", 2);
    g_autoptr(Sample) other = log_of("t:", 2);
    check(one, two, "new_failures s::(unnamed); note; note");
    check(two, one, "still_failing s::(unnamed); note; note");
    check(two, other, "new_failures t::(unnamed); fixed s::(unnamed); note; note");
    check(one, run, "new_failures t::d; still_failing s::a; note");

    g_autoptr(Sample) crashing = sample_of("s: a=crashed");
    check(one, crashing, "new_failures s::a; note");
    g_autoptr(Sample) half_named = log_of("s: a=failed", 2);
    g_autoptr(Sample) moved = sample_of("s: a=passed b=failed c=failed");
    check(half_named, moved, "new_failures s::b s::c; fixed s::a; note");
}

static void add_timed(Sample *old, Sample *new, const char *name, double before, double now)
{
    sample_test(old, name, TF__OUTCOME__PASSED, "")->duration_us = (uint64_t)(before * SECOND_US);
    sample_test(new, name, TF__OUTCOME__PASSED, "")->duration_us = (uint64_t)(now * SECOND_US);
}

static void test_slower(void)
{
    g_autoptr(Sample) old = sample_of("s:");
    g_autoptr(Sample) new = sample_of("s:");
    add_timed(old, new, "slower", 0.1, 2);
    add_timed(old, new, "brief", 0.001, 0.5);
    add_timed(old, new, "long", 60, 90);
    add_timed(old, new, "slowest", 1, 50);
    sample_task(new);
    add_timed(old, new, "warming_up", 0.1, 3);
    check(old, new, "slower s::slowest s::slower");

    for (int i = 0; i < 30; i++) {
        g_autofree char *name = g_strdup_printf("on_a_busy_node_%d", i);
        add_timed(old, new, name, 1, 12);
    }
    check(old, new, "slower s::slowest; note");
}

static void test_environment(void)
{
    g_autoptr(Sample) old = sample_of("s: a=passed");
    g_autoptr(Sample) new = sample_of("s: a=passed");
    sample_environment(old, "n1", "os", "A", "package.x", "1", "env.CUDA_VISIBLE_DEVICES", "0",
                       "memory", "503 GiB", NULL);
    sample_environment(new, "n7", "os", "A", "package.x", "2", "env.CUDA_VISIBLE_DEVICES", "3",
                       "package.y", "9", NULL);
    sample_environment(new, "n8", "os", "A", "package.x", "1", NULL);
    g_autoptr(Tf__Comparison) comparison = compare(old, new);
    g_assert_cmpuint(comparison->n_environment, ==, 2);
    g_assert_cmpstr(comparison->environment[0]->key, ==, "package.x");
    g_assert_cmpstr(comparison->environment[0]->new_value, ==, "1 | 2");
    g_assert_cmpstr(comparison->environment[1]->old_value, ==, "");
    g_assert_cmpuint(changes_regressions(comparison), ==, 0);
}

static void test_sample_spreads_over_suites(void)
{
    g_autoptr(Sample) old =
        sample_of("s: a=passed b=passed c=passed d=passed t: e=passed u: f=passed g=passed");
    g_autoptr(Sample) new = sample_new();
    g_autoptr(Tf__Comparison) comparison = compare(old, new);
    const ChangeList missing = {.changes = comparison->missing, .count = comparison->n_missing};
    static const char *const expected[] = {"",      "a",      "ae",      "aef",    "abef",
                                           "abefg", "abcefg", "abcdefg", "abcdefg"};
    for (size_t max = 0; max < G_N_ELEMENTS(expected); max++) {
        g_autoptr(GPtrArray) sample = compare_sample(&missing, max);
        g_autoptr(GString) names = g_string_new(NULL);
        for (guint i = 0; i < sample->len; i++)
            g_string_append(names, ((Tf__Comparison__Change *)sample->pdata[i])->name);
        g_assert_cmpstr(names->str, ==, expected[max]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/compare/transitions", test_transitions);
    g_test_add_func("/compare/unselected-suites", test_unselected_suites);
    g_test_add_func("/compare/unselected-tests", test_unselected_tests);
    g_test_add_func("/compare/incomplete", test_incomplete);
    g_test_add_func("/compare/accepted", test_accepted);
    g_test_add_func("/compare/accepted-by-outcome", test_accepted_by_outcome);
    g_test_add_func("/compare/before", test_says_how_it_failed_before);
    g_test_add_func("/compare/logs", test_logs);
    g_test_add_func("/compare/slower", test_slower);
    g_test_add_func("/compare/environment", test_environment);
    g_test_add_func("/compare/sample", test_sample_spreads_over_suites);
    return g_test_run();
}
