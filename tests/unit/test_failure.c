#include "reports/known/known.h"
#include "tests/unit/sample_run.h"

#define WRAPPED(exception)                                                                         \
    "Traceback (most recent call last):\n  File \"a\"\n    op()\n" exception "\n\n"                \
    "The above exception was the direct cause of the following exception:\n\n"                     \
    "Traceback (most recent call last):\n  File \"b\"\n    raise e\nException: Caused by sample"
#define WRAPPER "Exception: Caused by sample input at index 3: SampleInput(input=Tensor[size=(5,)])"
#define OUT_OF_MEMORY "OutOfMemoryError: CUDA out of memory. Tried to allocate "

/* An attempt, of which only the message need be given. */
typedef struct {
    const char *message, *traceback;
    Tf__Outcome outcome;
    uint32_t count;
    bool from_log;
} Told;

static Failure failure_of(const Told *told, char **gist)
{
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.message = (char *)told->message;
    attempt.traceback = (char *)(told->traceback ? told->traceback : "");
    attempt.failures = told->count;
    *gist = failure_gist(&attempt);
    Tf__Outcome outcome = told->outcome ? told->outcome : O(FAILED);
    return (Failure){"T::test_a", outcome, told->count, told->message, *gist, told->from_log};
}

/* The record goes through a line of the file, as it does between two nights. */
static bool covers(const Told *old, const Told *new)
{
    g_autofree char *old_gist = NULL, *new_gist = NULL;
    Failure then = failure_of(old, &old_gist), now = failure_of(new, &new_gist);
    Tf__KnownFailure *record = message_new(&tf__known_failure__descriptor);
    message_set(&record->suite, "s");
    message_set(&record->test, then.test);
    failure_record(&then, record);
    g_autofree char *line = known_line(record);
    g_autoptr(Tf__Settings) read = message_new(&tf__settings__descriptor);
    g_assert_true(known_parse(line, strlen(line), "known.txt", read, NULL));
    g_assert_cmpstr(read->known_failures[0]->message, ==, record->message);
    message_free(record);
    return failure_covers(read->known_failures[0], &now);
}

static void check(const Told (*pairs)[2], size_t count, bool forwards, bool backwards)
{
    for (size_t i = 0; i < count; i++) {
        const Told *a = &pairs[i][0], *b = &pairs[i][1];
        if (!covers(a, a) || !covers(b, b) || covers(a, b) != forwards || covers(b, a) != backwards)
            g_error("pair %zu is judged wrongly: \"%s\" and \"%s\"", i, a->message, b->message);
    }
}

static void test_same_failure(void)
{
    static const Told pairs[][2] = {
        {{.message = "AssertionError: 1.0 != 1.00001 within 7 places (1e-05 difference)"},
         {.message = "AssertionError: 2 != -3.5 within 7 places (5.5 difference)"}},
        {{.message = "KeyError: 'a'", .outcome = O(ERROR)}, {.message = "KeyError: 'a'"}},
        {{.message = "OSError: no '/tmp/a b/c' in <X at 0x7f00>"},
         {.message = "OSError: no '/scratch/d' in <X at 0x55aa>"}},
        {{.message = "torch.cuda." OUT_OF_MEMORY "2 GiB. Process 7 has 1 GiB."},
         {.message = "torch." OUT_OF_MEMORY "20.00 MiB. Including non-PyTorch memory"}},
        {{.message = "AssertionError: {'a', 'b'} != {'c'}"},
         {.message = "AssertionError: {'b', 'a'} != {'c'}"}},
        {{.message = "AssertionError: Items in the first set but not the second:\n'a'\n'b'"},
         {.message = "AssertionError: Items in the first set but not the second:\n'b'\n'a'"}},
        {{.message = "exited with status 1: ended on Sat Jan 31 23:59:01"},
         {.message = "exited with status 2: ended on Sun Feb  1 00:01:07"}},
        {{.message = WRAPPER, .traceback = WRAPPED("RuntimeError: no kernel for 3")},
         {.message = "RuntimeError: no kernel for 4"}},
        {{.message = "AssertionError",
          .traceback = "  File \"a\"\n    assert host == x\nAssertionError"},
         {.message = "assert 'ab' == 'c'",
          .traceback = ">   assert host == x\nE   assert 'ab' == 'c'"}},
        {{.message = "AssertionError", .traceback = "  File \"a\"\n    a == b\nAssertionError"},
         {.message = "assert 'x' == 'y'",
          .traceback = ">   assert (\n      a == b\n    )\nE   assert"}},
        {{.message = "killed by SIGSEGV", .outcome = O(CRASHED)},
         {.message = "killed by SIGABRT", .outcome = O(CRASHED)}},
        {{.message = "boom", .count = 3}, {.message = "boom"}},
        {{.message = "AssertionError: Tensor-li...", .from_log = true},
         {.message = "AssertionError: Tensor-likes are not close!"}},
        {{.message = "Asser...", .from_log = true}, {.message = "KeyError: 'a'"}},
        {{.message = WRAPPER, .from_log = true}, {.message = "KeyError: 'a'"}},
    };
    check(pairs, G_N_ELEMENTS(pairs), true, true);
}

static void test_other_failure(void)
{
    static const Told pairs[][2] = {
        {{.message = ""}, {.message = "", .outcome = O(CRASHED)}},
        {{.message = ""}, {.message = "", .outcome = O(TIMED_OUT)}},
        {{.message = ""}, {.message = "", .outcome = O(XPASSED)}},
        {{.message = "", .outcome = O(CRASHED)}, {.message = "", .outcome = O(TIMED_OUT)}},
        {{.message = "AssertionError: no x"}, {.message = "ImportError: no x"}},
        {{.message = "ImportError: no 'scipy'"}, {.message = "ImportError: no 'numpy'"}},
        {{.message = "exited with status 1"}, {.message = "exited with status 139"}},
        {{.message = "RuntimeError: It died. Cause:\nKeyError: 1"},
         {.message = "RuntimeError: It died. Cause:\nValueError: 1"}},
        {{.message = WRAPPER, .traceback = WRAPPED("RuntimeError: no kernel")},
         {.message = WRAPPER, .traceback = WRAPPED("AssertionError: not close")}},
        {{.message = "assert 1 == 2", .traceback = ">   assert size == 2\nE   assert 1 == 2"},
         {.message = "assert 1 == 2", .traceback = ">   assert rank == 2\nE   assert 1 == 2"}},
        {{.message = "assert 0", .traceback = ">   assert f(\n      1\n    )\nE   assert 0"},
         {.message = "assert 0", .traceback = ">   assert g(\n      1\n    )\nE   assert 0"}},
        {{.message = "AssertionError: Tensor-li...", .from_log = true},
         {.message = "ImportError: no x"}},
        {{.message = "", .from_log = true}, {.message = "", .outcome = O(CRASHED)}},
    };
    check(pairs, G_N_ELEMENTS(pairs), false, false);
}

static void test_lesser_failure(void)
{
    static const Told pairs[][2] = {
        {{.message = "boom", .count = 2}, {.message = "boom", .count = 1}},
        {{.message = ""}, {.message = "boom"}},
    };
    check(pairs, G_N_ELEMENTS(pairs), true, false);
}

/* Wherever the cut of a long message falls, the record fits the message with other values. */
static void test_long_messages(void)
{
    for (size_t padding = 140; padding < 210; padding++) {
        g_autofree char *words = g_strnfill(padding, 'x');
        const char *rest = "f[a b c] of 12 GiB in {1, 2} and then some more words";
        g_autofree char *old = g_strdup_printf("OSError: %s '/a b/c d' %s", words, rest);
        g_autofree char *new = g_strdup_printf("OSError: %s '/e' %s", words, rest);
        check(&(const Told[2]){{.message = old}, {.message = new}}, 1, true, true);
    }
}

static void test_any_message_reads_back(void)
{
    static const char *const pieces[] = {
        "a",  " ",  "#",   "[",    "]",      "\"",     "'",        "\\",      "\n",
        "\t", "\r", "1",   " if ", " gpu=",  "\u00a0", "\033[31m", "\u00b1",  "\u201c",
        ":",  "/",  ". A", "\001", "\ufeff", "\u202e", "KeyError", "assert ",
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int i = 0; i < 5000; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int length = g_rand_int_range(random, 0, i % 10 ? 8 : 200); length > 0; length--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        const Told told = {.message = text->str, .count = 1};
        g_assert_true(covers(&told, &told));
        g_assert_false(covers(&told, &(Told){.message = text->str, .count = 2}));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/failure/same", test_same_failure);
    g_test_add_func("/failure/other", test_other_failure);
    g_test_add_func("/failure/lesser", test_lesser_failure);
    g_test_add_func("/failure/long-messages", test_long_messages);
    g_test_add_func("/failure/any-message-reads-back", test_any_message_reads_back);
    return g_test_run();
}
