#include "reports/causes/causes.h"
#include "tests/unit/sample_run.h"

#include <string.h>

/* A line for each cause: its count, its message, and its differences after a bar. */
static char *describe(Sample *sample, GPtrArray *(*group)(const Run *))
{
    g_autoptr(Run) run = sample_load(sample);
    g_autoptr(GPtrArray) causes = group(run);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < causes->len; i++) {
        const Cause *cause = causes->pdata[i];
        g_autofree char *differences = cause_differences(cause);
        g_string_append_printf(text, "%u %s%s%s\n", cause->members->len, cause->message,
                               differences ? " | " : "", differences ? differences : "");
    }
    return g_string_free(text, false);
}

static Sample *sample_with_suite(void)
{
    Sample *sample = sample_new();
    sample_suite(sample, "suite");
    return sample;
}

static void add_failure(Sample *sample, const char *name, const char *message,
                        const char *traceback)
{
    message_set(&sample_test(sample, name, TF__OUTCOME__FAILED, message)->traceback, traceback);
}

static void check_pair(const char *const pair[2], const char *start)
{
    g_autoptr(Sample) sample = sample_with_suite();
    add_failure(sample, "T::test_one[a]", pair[0], "");
    add_failure(sample, "T::test_two[b]", pair[1], "");
    g_autofree char *text = describe(sample, causes_of_failures);
    if (!g_str_has_prefix(text, start))
        g_error("\"%s\" and \"%s\" gave:\n%s", pair[0], pair[1], text);
}

static void test_particulars_are_ignored(void)
{
    static const char *const pairs[][2] = {
        {"RuntimeError: no image at 0x7f12ab", "RuntimeError: no image at 0xdeadbeef"},
        {"E: at [78] with -10.8 vs 1e-05", "E: at [0, 105] with 0.13 vs nan"},
        {"E: shape (2,) is not []", "E: shape (3, 4, 5) is not [1]"},
        {"OSError: no file '/tmp/a b/x.pt'", "OSError: no file '/scratch/y'"},
        {"E: failed at aten/src/Foo.cpp:12", "E: failed at /build/Foo.cpp:99"},
        {"E: tried to allocate 20.00 MiB on cuda:0", "E: tried to allocate 2 GiB on cuda:1"},
        {"E: bad dtype=torch.float32, mode='max'", "E: bad dtype=torch.bfloat16, mode='min'"},
        {"E: buf12 of tmpab_x91kq", "E: buf7 of tmpzzqwerty"},
        {"E: GPU-1b2c3d4e-aaaa-bbbb-cccc-0123456789ab",
         "E: GPU-ffffffff-1111-2222-3333-ab3456789abc"},
        {"E: test_one[a] leaked memory", "E: test_two[b] leaked memory"},
        {"E: Calling torch.linalg.svd on a CPU tensor requires compiling PyTorch with LAPACK.",
         "E: eig: LAPACK library not found in compilation"},
        {"OSError: libcudnn.so.9: cannot open shared object",
         "ImportError: /a/b.so: libcudnn.so.9: cannot open shared object"},
        {"E: Could not run 'aten::add.out' on 'SparseCUDA'",
         "E: Could not run 'aten::mul' on 'SparseCUDA'"},
        {"E: building 'a'\na.cpp:1:2: error: no 'x'", "F: building 'b'\n/b.cu(7): error: no 'x'"},
        {"RuntimeError: Process 0 exited with error code 10 and exception:\nTraceback (most recent "
         "call last):\n  File \"a\"\nRuntimeError: no address",
         "RuntimeError: Failing after 10 retries with error: no address"},
        {"AssertionError: \"is singular\" does not match \"the FFT library refuses its plan\"",
         "RuntimeError: the FFT library refuses its plan"},
        {"LinAlgError: linalg.inv: (Batch element 3): it is singular",
         "LinAlgError: inv: it is singular"},
        {"timed out after 5m02s", "timed out after 1.5s"},
        {"E: not close\n\nrun: python a.py", "E: not close\n\nsomething else"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        check_pair(pairs[i], "2 ");
}

static void test_different_errors_stay_apart(void)
{
    static const char *const pairs[][2] = {
        {"TypeError: bad 1", "ValueError: bad 1"},
        {"ImportError: No module named 'scipy'", "ImportError: No module named 'numpy'"},
        {"E: conv2d is not implemented", "E: conv3d is not implemented"},
        {"CUDA error: out of memory", "CUDA error: an illegal memory access"},
        {"E: not compiled with MKL support", "E: not compiled with CUDA enabled"},
        {"E: Could not run 'aten::add' on 'SparseCUDA'", "E: Could not run 'aten::add' on 'Meta'"},
        {"E: compile error\n/usr/bin/ld: cannot find -lgomp\ncollect2: error: ld returned 1",
         "E: compile error\n/usr/bin/ld: cannot find -lcuda\ncollect2: error: ld returned 1"},
        {"AssertionError: \"is singular\" does not match \"no plan\"", "RuntimeError: no plan"},
        {"killed by signal 11", "killed by signal 6"},
        {"E: status=alloc_failed", "E: status=not_supported"},
        {"AssertionError: \nArrays are not equal", "AssertionError: \nNot equal to tolerance"},
        {"E: backend='inductor' raised:\nno compiler", "E: backend='inductor' raised:\nno triton"},
        {"a.cc:12\nValue of: ready()", "a.cc:12\nValue of: empty()"},
        {"RuntimeError: Process 0 exited with:\nTraceback (most recent call last):\n"
         "  File \"a\"\nKeyError: 'x'",
         "RuntimeError: Process 0 exited with:\nTraceback (most recent call last):\n"
         "  File \"a\"\nOSError: full"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        check_pair(pairs[i], "1 ");
}

static void test_error_in_output_is_the_cause(void)
{
    g_autoptr(Sample) sample = sample_with_suite();
    static const char *const outputs[] = {"OSError: the FFT library refuses its plan", "Got: 3"};
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++) {
        Tf__Attempt *attempt = sample_test(sample, i ? "test_b" : "test_a", TF__OUTCOME__FAILED,
                                           "AssertionError: Doctest failed");
        attempt->output =
            (ProtobufCBinaryData){strlen(outputs[i]), (uint8_t *)g_strdup(outputs[i])};
    }
    add_failure(sample, "test_c", outputs[0], "");
    g_autofree char *text = describe(sample, causes_of_failures);
    g_assert_cmpstr(
        text, ==,
        "2 OSError: the FFT library refuses its plan\n1 AssertionError: Doctest failed\n");
}

static void test_few_operators_are_named(void)
{
    g_autoptr(Sample) sample = sample_with_suite();
    for (int i = 0; i < 8; i++) {
        const char *form = i < 4 ? "polygamma_n" : i < 7 ? "hypot" : "erf";
        g_autofree char *name = g_strdup_printf("T::test_small_%s_%d_cuda_float32", form, i);
        add_failure(sample, name, "AssertionError: not close", "");
    }
    g_autoptr(Run) run = sample_load(sample);
    g_autoptr(GPtrArray) causes = causes_of_failures(run);
    g_assert_cmpstr(((Cause *)causes->pdata[0])->shared, ==,
                    "all float32, on CUDA; mostly polygamma (4), hypot (3)");
}

static void test_short_operator_is_shared(void)
{
    static const char *const names[] = {"T::test_out_mm_cpu", "T::test_grad_mm_cpu",
                                        "T::test_view_mm_cpu"};
    g_autoptr(Sample) sample = sample_with_suite();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        add_failure(sample, names[i], "AssertionError: not close", "");
    g_autoptr(Run) run = sample_load(sample);
    g_autoptr(GPtrArray) causes = causes_of_failures(run);
    g_assert_cmpstr(((Cause *)causes->pdata[0])->shared, ==, "all mm, on CPU");
}

static void test_wordings(void)
{
    static const char *const cases[][2] = {
        {"Tensor-likes are not close!\n\nMismatched elements: 1 / 3 (33.3%)\n"
         "Greatest absolute difference: 0.30279 at index (1,) (up to 1e-05 allowed)\n"
         "Greatest relative difference: inf at index (1,) (up to 1.3e-06 allowed)",
         "0.303 absolute (1e-05 allowed), inf relative (1.3e-06 allowed)\n"},
        {"Scalars are not close!\n\nExpected 2.0 but got 1.0.\n"
         "Absolute difference: 1.0 (up to 0.1 allowed)\nRelative difference: 0.5",
         "1 absolute (0.1 allowed), 0.5 relative\n"},
        {"\nNot equal to tolerance rtol=1e-07, atol=0\n\nMax absolute difference: 5.340576e-05\n"
         "Max relative difference: 8.419145e-07",
         "5.34e-05 absolute (0 allowed), 8.42e-07 relative (1e-07 allowed)\n"},
        {"Arrays are not almost equal to 3 decimals\nMax absolute difference among violations: 2.",
         "2 absolute (0.0015 allowed)\n"},
        {"Items are not equal:\n ACTUAL: 3\n DESIRED: 2", "1 absolute, 0.5 relative\n"},
        {"assert 0.3 == 0.1 ± 1.0e-07", "0.2 absolute (1e-07 allowed), 2 relative\n"},
        {"assert 0.1 ± 1.0e-07 == 0.3", "0.2 absolute (1e-07 allowed), 2 relative\n"},
        {"assert [0.3, 1] == approx([0.1 ± 1.0e-07, 1.5 ± 1.5e-06])\nMax absolute difference: 0.5",
         "0.5 absolute\n"},
        {"1.0 != 1.5 within 7 places (0.5 difference)", "0.5 absolute (5e-08 allowed)\n"},
        {"1.0 != 1.5 within 0.25 delta (0.5 difference)", "0.5 absolute (0.25 allowed)\n"},
        {"Maximum difference at location [7] with -1.5 vs -1.0 (diff 0.5).", "0.5 absolute\n"},
        {"The difference between a and b is 0.5, which exceeds tol, where\na evaluates to 1,\n"
         "b evaluates to 1.5, and\ntol evaluates to 0.125.",
         "0.5 absolute (0.125 allowed)\n"},
        {"Greatest absolute difference: nan at index (0,)", "| a difference of NaN\n"},
        {"rtol=0.1 is not an option", "option\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sample) sample = sample_with_suite();
        add_failure(sample, "test", cases[i][0], "");
        g_autofree char *text = describe(sample, causes_of_failures);
        assert_contains(text, cases[i][1]);
    }
}

static void test_largest_first_with_its_greatest_difference(void)
{
    g_autoptr(Sample) sample = sample_with_suite();
    add_failure(sample, "a", "KeyError: 'x'", "");
    add_failure(sample, "b", "off\nAbsolute difference: 5e-05 (up to 1e-05 allowed)", "");
    add_failure(sample, "c", "off\nAbsolute difference: 0.3 (up to 0.001 allowed)", "");
    add_failure(sample, "d", "off\nAbsolute difference: 0.2 (up to 0.1 allowed)", "");
    add_failure(sample, "flaky", "once", "");
    sample_test(sample, "flaky", TF__OUTCOME__PASSED, "");
    sample_test(sample, "silent", TF__OUTCOME__CRASHED, "");
    g_autofree char *text = describe(sample, causes_of_failures);
    g_assert_cmpstr(text, ==,
                    "3 off | greatest difference 0.3 absolute (0.001 allowed)\n"
                    "1 KeyError: 'x'\n1 (crashed, with no message)\n");
}

static void test_tracebacks(void)
{
    g_autoptr(Sample) sample = sample_with_suite();
    add_failure(sample, "docstring", "AssertionError: off",
                "    '''Absolute difference: 99'''\n>   check()\nE   AssertionError: off\n"
                "E   Absolute difference: 2\n\na.py:3: AssertionError");
    add_failure(
        sample, "wrapped", "Exception: Caused by sample input at index 3",
        "Traceback (most recent call last):\n  File \"a\"\n    op()\nRuntimeError: no kernel\n\n"
        "The above exception was the direct cause of the following exception:\n\n"
        "Traceback (most recent call last):\n  File \"b\"\n    raise e\nException: Caused by");
    add_failure(sample, "bare", "AssertionError",
                "  File \"a\"\n    assert ready\n           ^^^^^\nAssertionError\n");
    add_failure(sample, "bare too", "AssertionError",
                ">       assert empty\nE       AssertionError\n");
    g_autofree char *text = describe(sample, causes_of_failures);
    g_assert_cmpstr(text, ==,
                    "1 AssertionError: off | greatest difference 2 absolute\n"
                    "1 RuntimeError: no kernel\n"
                    "1 AssertionError, at: assert ready\n1 AssertionError, at: assert empty\n");
}

static void test_skips_keep_their_numbers(void)
{
    g_autoptr(Sample) sample = sample_with_suite();
    sample_test(sample, "a", TF__OUTCOME__SKIPPED, "fewer than 2 devices");
    sample_test(sample, "b", TF__OUTCOME__SKIPPED, "fewer than 8 devices");
    sample_test(sample, "c", TF__OUTCOME__SKIPPED, "see https://example.org/1");
    sample_test(sample, "d", TF__OUTCOME__SKIPPED, "see https://example.org/2");
    sample_test(sample, "e", TF__OUTCOME__SKIPPED, "");
    g_autofree char *text = describe(sample, causes_of_skips);
    g_assert_cmpstr(text, ==,
                    "2 see https://example.org/1\n1 fewer than 2 devices\n"
                    "1 fewer than 8 devices\n1 (no reason given)\n");
}

static void test_compiler_line_is_shown(void)
{
    check_pair(
        (const char *[]){
            "CppError: it failed\n\ng++ a.cpp\na.cpp:1:10: fatal error: Python.h: No such file",
            "CppError: it failed\n\ng++ b.cpp\nb.cpp:3:10: fatal error: Python.h: No such file"},
        "2 CppError: fatal error: Python.h: No such file\n");

    g_autoptr(Sample) sample = sample_with_suite();
    const char output[] = "[1/2] c++ a.cpp\n<command-line>: fatal error: a.h: No such file\n";
    sample_test(sample, "a", TF__OUTCOME__ERROR, "RuntimeError: Error building extension 'a'")
        ->output = (ProtobufCBinaryData){strlen(output), (uint8_t *)g_strdup(output)};
    g_autofree char *text = describe(sample, causes_of_failures);
    g_assert_cmpstr(text, ==, "1 RuntimeError: fatal error: a.h: No such file\n");
}

static void test_what_tests_share(void)
{
    static const char *const cases[][4] = {
        {"test_out_linalg_svd_cuda_complex64", "test_grad_linalg_svd_cuda_complex64",
         "test_vmap_linalg_svd_cuda_complex64", "all linalg_svd, complex64, on CUDA"},
        {"test_out_add_cpu_float16", "test_out_padd_cpu_bfloat16", "test_out_mul_cpu_float16",
         "all on CPU"},
        {"test_a[uint8]", "test_b[uint8-3]", "test_c[x-uint8]", "all uint8"},
        {"test_a", "test_b", "test_print8", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sample) sample = sample_with_suite();
        for (size_t j = 0; j < 3; j++)
            add_failure(sample, cases[i][j], "E: wrong", "");
        g_autoptr(Run) run = sample_load(sample);
        g_autoptr(GPtrArray) causes = causes_of_failures(run);
        g_assert_cmpstr(((Cause *)causes->pdata[0])->shared, ==, cases[i][3]);
    }
}

static void test_one_node_of_several(void)
{
    g_autoptr(Sample) sample = sample_with_suite();
    sample_test(sample, "fine", TF__OUTCOME__PASSED, "");
    Tf__RankInfo *rank = message_copy(sample->session->ranks[0]);
    message_set(&rank->node, "n2");
    MESSAGE_APPEND(sample->session, ranks, rank);
    rank->rank = 1;
    for (const char *const *name = (const char *[]){"a", "b", "c", NULL}; *name; name++) {
        sample_task(sample)->rank = 1;
        add_failure(sample, *name, "E: wrong", "");
    }
    for (const char *const *name = (const char *[]){"d", "e", "f", NULL}; *name; name++)
        add_failure(sample, *name, "E: in one process", "");
    g_autoptr(Run) run = sample_load(sample);
    g_autoptr(GPtrArray) causes = causes_of_failures(run);
    g_assert_cmpstr(((Cause *)causes->pdata[0])->shared, ==, "all on node n2");
    g_assert_null(((Cause *)causes->pdata[1])->shared);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/causes/particulars-are-ignored", test_particulars_are_ignored);
    g_test_add_func("/causes/different-errors-stay-apart", test_different_errors_stay_apart);
    g_test_add_func("/causes/wordings", test_wordings);
    g_test_add_func("/causes/largest-first", test_largest_first_with_its_greatest_difference);
    g_test_add_func("/causes/tracebacks", test_tracebacks);
    g_test_add_func("/causes/skips-keep-their-numbers", test_skips_keep_their_numbers);
    g_test_add_func("/causes/compiler-line-is-shown", test_compiler_line_is_shown);
    g_test_add_func("/causes/what-tests-share", test_what_tests_share);
    g_test_add_func("/causes/one-node-of-several", test_one_node_of_several);
    g_test_add_func("/causes/error-in-output-is-the-cause", test_error_in_output_is_the_cause);
    g_test_add_func("/causes/few-operators-are-named", test_few_operators_are_named);
    g_test_add_func("/causes/short-operator-is-shared", test_short_operator_is_shared);
    return g_test_run();
}
