#include "reports/read/junit/junit.h"

#include "proto/util/error.h"
#include "reports/read/results/attempt.h"
#include "reports/read/results/names.h"
#include "reports/read/text/pattern.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    char *suite, *name;
    XmlCase *source;
} NamedCase;

static void named_case_clear(void *data)
{
    NamedCase *test = data;
    g_free(test->suite);
    g_free(test->name);
}

/* Matches the path of a report of run_test.py's. The groups are the kind of report, and the
 * suite with dots for slashes. */
static char **match_pytorch_path(const char *path)
{
    static Pattern report = PATTERN("", "/(python-pytest|python-unittest|dist-[\\w-]+)/([^/]+)/"
                                        "(?:\\2(?:-[^/]*)?|TEST-[^/]*)\\.xml(?:\\.gz)?$");
    static Pattern other = PATTERN("/test-reports", "/test-reports[^/]*/([^/]+)/([^/]+)/"
                                                    "\\2-[0-9a-f]+\\.xml(?:\\.gz)?$");
    g_autofree char *cwd = g_get_current_dir();
    g_autofree char *whole = g_build_filename(g_path_is_absolute(path) ? "" : cwd, path, NULL);
    g_auto(GStrv) parts = g_strsplit(whole, "/./", -1);
    g_autofree char *plain = g_strjoinv("/", parts);
    char **groups = pattern_match(&report, plain);
    return groups ? groups : pattern_match(&other, plain);
}

bool junit_is_pytorch_report(const char *path)
{
    g_auto(GStrv) groups = match_pytorch_path(path);
    return groups != NULL;
}

static bool is_python(const XmlCase *test)
{
    static Pattern module = PATTERN("", "(?:^|\\.)(?:test_[" WORD_BYTES "]+|__main__)(?:\\.|$)");
    static Pattern stamped = PATTERN("-", "-\\d{14}$"); /* xmlrunner's suites. */
    return test->from_pytest || g_str_has_suffix(test->file, ".py") ||
           pattern_test(&stamped, test->group) ||
           (after_prefix(test->name, "test") && pattern_test(&module, test->classname));
}

/* pytest reports a file that it could not collect as a case with no class, named like the file. */
static bool stands_for_module(const XmlCase *test)
{
    g_autofree char *path = g_strdelimit(g_strdup(test->name), ".", '/');
    return !*test->classname && test->from_pytest &&
           (!*test->file || strstr(test->file, path) || strchr(path, '/'));
}

static void name_python(NamedCase *named)
{
    static Pattern fixture = PATTERN(" (", "^((?:setUp|tearDown)(?:Class|Module)) \\((.*)\\)$");
    static Pattern subtest = PATTERN(" ", "^(\\w+) [(\\[]");
    const XmlCase *test = named->source;
    g_auto(GStrv) held = pattern_match(&fixture, test->name);
    g_auto(GStrv) parent = pattern_match(&subtest, test->name);
    bool is_module = !held && stands_for_module(test);

    g_autofree char *classes = NULL;
    const char *dotted = is_module ? test->name : test->classname;
    names_split_dotted(held ? held[2] : dotted, &named->suite, &classes);
    if (!*named->suite && strlen(test->file) > strlen(".py")) {
        g_free(named->suite);
        named->suite = names_suite_of_file(test->file);
    }
    if (is_module && test->attempt->outcome == TF__OUTCOME__ERROR)
        named->name = g_strdup(LOAD_TEST_NAME);
    else
        named->name = names_test(classes, held ? held[1] : parent ? parent[1] : test->name);

    Tf__Attempt *attempt = test->attempt;
    if (attempt_is_strict_xpass(attempt)) {
        attempt->outcome = TF__OUTCOME__XPASSED;
        attempt->strict = true;
    }
}

/* ReFrame writes each round of retries as a suite. A case's class is the file of its check. */
static bool is_reframe(const XmlCase *test)
{
    return after_prefix(test->group, "ReFrame run ") != NULL;
}

static bool is_ctest(const XmlCase *test)
{
    return *test->status && g_str_equal(test->name, test->classname);
}

/* CTest files what it could not start as skipped. Only its later versions say how a test failed. */
static void judge_ctest(Tf__Attempt *attempt)
{
    static Pattern asked = PATTERN("", "^(?:SKIP_|Disabled|$)");
    static Pattern signal = PATTERN("", "^(?:SEGFAULT|ILLEGAL|NUMERICAL|INTERRUPT|SIG[A-Z]+|"
                                        "Subprocess (?:aborted|killed|terminated)|Bus error)");
    if (attempt->outcome == TF__OUTCOME__SKIPPED && !pattern_test(&asked, attempt->message))
        attempt->outcome = TF__OUTCOME__ERROR;
    else if (attempt->outcome == TF__OUTCOME__FAILED && g_str_equal(attempt->message, "Timeout"))
        attempt->outcome = TF__OUTCOME__TIMED_OUT;
    else if (attempt->outcome == TF__OUTCOME__FAILED && pattern_test(&signal, attempt->message))
        attempt->outcome = TF__OUTCOME__CRASHED;
}

/* GoogleTest names the report after the binary, when it is given a folder. */
static char *file_stem(const char *path)
{
    static Pattern stem = PATTERN("", "(?i)([^/]+?)(?:\\.xml)?(?:\\.gz)?$");
    g_auto(GStrv) groups = g_str_equal(path, "-") ? NULL : pattern_match(&stem, path);
    return g_strdup(groups ? groups[1] : "");
}

/* Surefire names a suite after its class, and testfan starts a class with its suite. Returns the
 * rest of the class, or NULL if it is not so. */
static char *classes_in_group(const XmlCase *test)
{
    g_autofree char *dotted = g_strdelimit(g_strdup(test->group), "/", '.');
    const char *rest = after_prefix(test->classname, dotted);
    if (!*dotted || !rest || (*rest && *rest != '.') || g_str_has_suffix(test->file, ".py"))
        return NULL;
    g_auto(GStrv) parts = g_strsplit(rest + (*rest == '.'), ".", -1);
    return g_strjoinv("::", parts);
}

static NamedCase name_case(XmlCase *test, const char *stem, bool from_pytorch)
{
    NamedCase named = {.source = test};
    g_autofree char *classes = NULL;
    if (test->attempt->outcome == TF__OUTCOME__PASSED &&
        (g_str_equal(test->status, "notrun") || g_str_equal(test->status, "disabled"))) {
        test->attempt->outcome = TF__OUTCOME__SKIPPED;
        message_set(&test->attempt->message, "Disabled");
    }
    if (!*test->name) {
        named.suite = g_strdup(test->from_gtest ? stem : test->group);
        named.name = g_strdup("(suite)");
    } else if (test->from_gtest) {
        named.suite = g_strdup(stem);
        named.name = g_strconcat(test->classname, ".", test->name, NULL);
    } else if (is_reframe(test)) {
        named.suite = names_suite_of_file(test->classname + (*test->classname == '/'));
        named.name = g_strdup(test->name);
    } else if (is_ctest(test)) {
        named.suite = g_strdup(test->name);
        named.name = g_strdup(test->name);
        judge_ctest(test->attempt);
    } else if (!test->from_pytest && (classes = classes_in_group(test))) {
        named.suite = g_strdup(test->group);
        named.name = names_test(classes, test->name);
    } else if (from_pytorch || is_python(test)) {
        name_python(&named);
    } else {
        named.suite = g_strdup(*test->group ? test->group : test->classname);
        bool adds_nothing = !*test->classname || g_str_equal(test->classname, named.suite) ||
                            after_prefix(test->name, test->classname);
        named.name = names_test(adds_nothing ? "" : test->classname, test->name);
    }
    return named;
}

/* run_test.py's own report holds a folder of tests. The suite is what their paths have in common,
 * and the rest of a path goes into the test's name. */
static char *find_common_suite(GArray *cases)
{
    g_autoptr(GString) common = NULL;
    for (guint i = 0; i < cases->len; i++) {
        const char *path = after_prefix(g_array_index(cases, NamedCase, i).suite, "test/");
        if (!path)
            continue;
        if (!common)
            common = g_string_new(path);
        while (common->len > 0 && (!after_prefix(path, common->str) ||
                                   (path[common->len] != '/' && path[common->len] != '\0'))) {
            const char *slash = strrchr(common->str, '/');
            g_string_truncate(common, slash ? slash - common->str : 0);
        }
    }
    if (!common || common->len == 0)
        return g_strdup("run_test");
    for (guint i = 0; i < cases->len; i++) {
        NamedCase *test = &g_array_index(cases, NamedCase, i);
        const char *path = after_prefix(test->suite, "test/");
        if (path && path[common->len]) {
            g_autofree char *own = test->name;
            test->name = names_test(path + common->len + 1, own);
        }
    }
    return g_strdup(common->str);
}

static void name_after_folder(GArray *cases, const char *kind, const char *folder)
{
    g_autofree char *own = g_str_equal(folder, "run_test")
                               ? find_common_suite(cases)
                               : g_strdelimit(g_strdup(folder), ".", '/');
    for (guint i = 0; i < cases->len; i++) {
        NamedCase *test = &g_array_index(cases, NamedCase, i);
        g_free(test->suite);
        test->suite = g_build_path("/", after_prefix(kind, "python-") ? "" : kind, own, NULL);
    }
}

/* Python's frameworks repeat a case for a failed teardown or subtest, and pytest-rerunfailures
 * leaves a bare one for each try but the last. Returns whether the two are now one, in `next`. */
static bool merge_repeated_case(NamedCase *test, NamedCase *next, bool from_pytorch)
{
    XmlCase *first = test->source, *second = next->source;
    if (!g_str_equal(test->name, next->name) || !g_str_equal(test->suite, next->suite) ||
        !(from_pytorch || is_python(first)))
        return false;
    if (attempt_fails(first->attempt) && (attempt_fails(second->attempt) || !first->from_pytest)) {
        next->source = first;
        return true;
    }
    GPtrArray *retries = first->retries;
    first->retries = second->retries;
    second->retries = retries;
    if (first->from_pytest && first->attempt->outcome != TF__OUTCOME__SKIPPED) {
        if (!attempt_fails(first->attempt))
            first->attempt->outcome = TF__OUTCOME__FAILED;
        g_ptr_array_add(retries, message_copy(first->attempt));
    }
    return true;
}

static void report(const NamedCase *test, GHashTable *repeats, JunitCaseFn on_case, void *data)
{
    /* Outside Python a repeated name is another test, whose pass must not hide a failure. */
    const char *round = is_reframe(test->source) ? test->source->group : "";
    char *key = g_strconcat(test->suite, "\n", test->name, "\n", round, NULL);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(repeats, key)) + 1;
    g_hash_table_replace(repeats, key, GUINT_TO_POINTER(number));
    g_autofree char *numbered = number > 1 && !is_python(test->source)
                                    ? g_strdup_printf("%s#%u", test->name, number)
                                    : NULL;

    const XmlCase *source = test->source;
    JunitCase attempt = {*test->suite ? test->suite : UNNAMED_SUITE,
                         numbered ? numbered : test->name, NULL};
    /* EasyBuild takes a case that was rerun and then skipped for skipped. */
    for (guint i = 0; source->attempt->outcome != TF__OUTCOME__SKIPPED && i < source->retries->len;
         i++) {
        attempt.attempt = source->retries->pdata[i];
        on_case(&attempt, data);
    }
    attempt.attempt = source->attempt;
    on_case(&attempt, data);
}

void junit_each_case(JunitXml *xml, const char *path, JunitCaseFn on_case, void *data)
{
    g_auto(GStrv) pytorch = match_pytorch_path(path);
    if (pytorch && g_str_equal(pytorch[2], "-c"))
        return; /* What a test ran with "python -c" is no test itself. */

    GPtrArray *sources = junit_xml_cases(xml);
    g_autofree char *stem = file_stem(path);
    g_autoptr(GArray) cases = g_array_sized_new(FALSE, FALSE, sizeof(NamedCase), sources->len);
    g_array_set_clear_func(cases, named_case_clear);
    for (guint i = 0; i < sources->len; i++) {
        NamedCase named = name_case(sources->pdata[i], stem, pytorch != NULL);
        g_array_append_val(cases, named);
    }
    if (pytorch)
        name_after_folder(cases, pytorch[1], pytorch[2]);

    g_autoptr(GHashTable) repeats = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < cases->len; i++) {
        NamedCase *test = &g_array_index(cases, NamedCase, i);
        if (i + 1 == cases->len || !merge_repeated_case(test, test + 1, pytorch != NULL))
            report(test, repeats, on_case, data);
    }
}

JunitXml *junit_parse(Input *input, const char *path, GError **error)
{
    JunitXml *xml = junit_xml_new(junit_is_pytorch_report(path));
    const GString *block = input_next(input);
    while (block && junit_xml_feed(xml, block->str, block->len))
        block = input_next(input);
    junit_xml_finish(xml, error);
    return xml;
}

bool junit_read_file(const char *path, JunitCaseFn on_case, void *data, GError **error)
{
    g_autoptr(Input) input = input_open(path, error);
    if (!input)
        return false;
    g_autoptr(GError) problem = NULL;
    g_autoptr(JunitXml) xml = junit_parse(input, path, &problem);
    if (problem)
        return fail(error, "%s is not %s: %s", path,
                    junit_xml_has_root(xml) ? "whole" : "JUnit XML", problem->message);
    junit_each_case(xml, path, on_case, data);
    return true;
}
