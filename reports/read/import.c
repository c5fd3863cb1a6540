#include "reports/read/import.h"

#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "reports/read/junit/junit.h"
#include "reports/read/log/log.h"
#include "reports/read/results/names.h"
#include "reports/read/results/records.h"
#include "reports/read/text/pattern.h"

#include <string.h>

static void add_case(const JunitCase *test, void *data)
{
    ResultSuite *suite =
        results_suite(data, g_str_equal(test->suite, UNNAMED_SUITE) ? "" : test->suite);
    result_suite_add(suite, result_suite_test(suite, test->name), message_copy(test->attempt),
                     MERGE_RETRY);
}

/* Adds the cases of a document. If it is damaged, those before the damage count, and are
 * partial. */
static bool add_xml(Results *results, JunitXml *xml, const char *path, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (!junit_xml_finish(xml, &problem) && !junit_xml_has_root(xml))
        return fail(error, "not JUnit XML: %s", problem->message);
    if (problem)
        results_set_partial(results, "%s", problem->message);
    results->pytorch |= junit_is_pytorch_report(path);
    junit_each_case(xml, path, add_case, results);
    return true;
}

static bool is_xml(const GString *start)
{
    const char *text = start ? start->str + strspn(start->str, " \t\r\n") : "";
    return after_prefix(text, "<?xml") || after_prefix(text, "<testsuite") ||
           after_prefix(text, "<!DOCTYPE test");
}

/* The caller adds the file's name to the error. */
static Results *read_input(Input *input, const char *path, bool must_be_xml, GError **error)
{
    g_autoptr(JunitXml) xml = NULL;
    g_autoptr(Results) results = NULL;
    if (must_be_xml || is_xml(input_peek(input))) {
        xml = junit_parse(input, path, NULL);
        results = results_new();
    } else {
        results = log_read(input, &xml);
    }
    if (input_damage(input)) {
        g_clear_pointer(&results->partial, g_free);
        results_set_partial(results, "%s", input_damage(input));
    }
    bool stands_alone = !results_has_tests(results) && results->environment->n_facts == 0;
    if (xml && !results_has_tests(results) &&
        !add_xml(results, xml, path, stands_alone ? error : NULL) && stands_alone)
        return NULL;
    return g_steal_pointer(&results);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Links to folders are not followed, since they may form a loop. */
static bool find_xml_files(const char *folder, GPtrArray *paths, GError **error)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, error);
    if (!dir)
        return false;
    for (const char *name; (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
            if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK) && !find_xml_files(path, paths, error))
                return false;
        } else if ((g_str_has_suffix(name, ".xml") || g_str_has_suffix(name, ".xml.gz")) &&
                   g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
            g_ptr_array_add(paths, g_steal_pointer(&path));
        }
    }
    return true;
}

/* run_test.py writes a file for each try, so its files are merged apart from any others. */
typedef struct {
    Results *results, *retried;
} ImportedFiles;

static void add_file(ImportedFiles *import, Results *file, const char *path, const char *name)
{
    bool is_retried = junit_is_pytorch_report(path);
    Results *into = is_retried ? import->retried : import->results;
    if (file->partial)
        results_set_partial(into, "%s is partial: %s", name, file->partial);
    results_merge(into, file, is_retried ? MERGE_ANY_PASS : MERGE_ANY_FAILURE);
}

static bool read_folder(ImportedFiles *import, const char *folder, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (!find_xml_files(folder, paths, error))
        return false;
    g_ptr_array_sort(paths, compare_paths);

    bool has_tests = false;
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autoptr(Input) input = input_open(path, error);
        if (!input)
            return false;
        /* A tree has XML of other kinds too; but what mentions tests may be hiding results. */
        const GString *start = input_peek(input);
        bool mentions_tests = start && strstr(start->str, "<testsuite");
        g_autoptr(GError) problem = NULL;
        g_autoptr(Results) file = read_input(input, path, true, &problem);
        if (!file && mentions_tests)
            return fail(error, "%s: %s", path, problem->message);
        if (!file) {
            if (!junit_is_pytorch_report(path)) /* A process that died leaves an empty one. */
                results_add_notice(import->results, "Left out %s: %s.", path, problem->message);
            continue;
        }
        has_tests |= results_has_tests(file);
        add_file(import, file, path, path);
    }
    return has_tests || fail(error,
                             "%s: no test results in its %u XML file%s. A folder is searched "
                             "for JUnit XML only; name a log by its own path",
                             folder, paths->len, text_plural(paths->len));
}

static bool read_file(ImportedFiles *import, const char *path, GError **error)
{
    const char *name = g_str_equal(path, "-") ? "standard input" : path;
    g_autoptr(Input) input = input_open(path, error);
    if (!input)
        return false;
    g_autoptr(Results) file = read_input(input, path, false, error);
    if (!file) {
        g_prefix_error(error, "%s: ", name);
        return false;
    }
    if (!results_has_tests(file) && file->environment->n_facts == 0 &&
        !junit_is_pytorch_report(path))
        return fail(error,
                    "%s: no test results%s%s. Looked for EasyBuild's test summary, the output of "
                    "run_test.py, unittest and pytest, JUnit XML, and environment dumps",
                    name, file->partial ? ", and " : "", file->partial ? file->partial : "");
    add_file(import, file, path, name);
    return true;
}

/* Refuses results that are beyond the limits of a run, whose records could not be loaded. */
static bool check_size(const Results *results, GError **error)
{
    uint64_t total = 0;
    for (guint i = 0; i < results->suites->len; i++) {
        const ResultSuite *suite = results->suites->pdata[i];
        total += result_suite_size(suite) + 1;
        if (suite->tests->len > LIMIT_SUITE_TESTS)
            return fail(error, "a suite has more than %s tests",
                        text_count(LIMIT_SUITE_TESTS).text);
    }
    if (results->suites->len > LIMIT_SUITES ||
        MAX(total, counts_total(&results->stated)) > LIMIT_RUN_TESTS / 4)
        return fail(error, "there are more than %s tests or %s suites to import",
                    text_count(LIMIT_RUN_TESTS / 4).text, text_count(LIMIT_SUITES).text);
    return true;
}

bool import_read(const char *const *paths, void (*emit)(const Tf__Record *, void *), void *data,
                 GError **error)
{
    g_autoptr(Results) results = results_new();
    g_autoptr(Results) retried = results_new();
    ImportedFiles import = {results, retried};
    for (const char *const *path = paths; *path; path++) {
        bool is_folder = !g_str_equal(*path, "-") && g_file_test(*path, G_FILE_TEST_IS_DIR);
        if (!(is_folder ? read_folder : read_file)(&import, *path, error))
            return false;
    }
    results_merge(results, retried, MERGE_ANY_FAILURE);
    if (!results_has_tests(results) && results->environment->n_facts == 0)
        return fail(error, "%s: no test results; its JUnit XML has no test case", paths[0]);
    if (!results_has_tests(results))
        results_set_partial(results, "there is an environment, but no test result");
    if (!check_size(results, error))
        return false;
    records_emit(results, paths, emit, data);
    return true;
}
