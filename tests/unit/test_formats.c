/* The reports for programs. */
#include "tests/unit/sample_run.h"

#include <expat.h>
#include <glib/gstdio.h>

#define HOSTILE "x\nVerdict: passed\r\033[2J\033]0;t\a<b>&\"]]>\xff\xef\xbf\xbe\xc2\x9b"

static Run *load_mixed(Sample *sample)
{
    sample_suite(sample, "dir/s");
    sample_test(sample, "T::ok", O(PASSED), "");
    sample_test(sample, "T::flaky", O(ERROR), "by chance");
    message_set(&sample_test(sample, "T::bad[a::b]", O(FAILED), "no")->traceback, "line 3");
    sample_test(sample, "T::hung", O(TIMED_OUT), "too slow");
    sample_test(sample, "skip", O(SKIPPED), "no scipy");
    sample_test(sample, "T::expected", O(XFAILED), "");
    sample_test(sample, "T::surprise", O(XPASSED), "")->strict = true;
    Tf__Task *retry = sample_task(sample);
    retry->slot = 1;
    MESSAGE_APPEND(retry, gpus, g_strdup("2"));
    sample_test(sample, "T::flaky", O(PASSED), "");
    return sample_load(sample);
}

static json_t *parse_json(const Run *run, void (*write)(const Run *run, const Sink *sink))
{
    g_autofree char *text = sample_report(run, write);
    json_error_t error;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!root)
        g_error("line %d: %s, in:\n%s", error.line, error.text, text);
    return root;
}

static void assert_json(json_t *value, const char *expected)
{
    g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    g_assert_cmpstr(g_strdelimit(text, "\"", '\''), ==, expected);
}

static void assert_well_formed(const char *xml)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    if (XML_Parse(parser, xml, (int)strlen(xml), true) != XML_STATUS_OK)
        g_error("%s, in:\n%s", XML_ErrorString(XML_GetErrorCode(parser)), xml);
    XML_ParserFree(parser);
}

static void test_json(void)
{
    g_autoptr(Sample) sample = sample_new();
    g_autoptr(Run) run = load_mixed(sample);
    g_autoptr(json_t) root = parse_json(run, json_write);
    assert_json(json_object_get(root, "format"), "1");
    assert_json(json_object_get(root, "verdict"), "'failed'");
    assert_json(json_object_get(root, "totals"),
                "{'tests': 7, 'passed': 2, 'failed': 1, 'error': 0, 'skipped': 1, 'xfailed': 1, "
                "'xpassed': 1, 'crashed': 0, 'timed_out': 1, 'not_run': 0, 'flaky': 1}");
    assert_json(json_object_get(root, "skips"), "[{'message': 'no scipy', 'count': 1}]");
    g_assert_cmpint(json_array_size(json_object_get(root, "causes")), ==, 3);

    json_t *tests = json_object_get(json_array_get(json_object_get(root, "suites"), 0), "tests");
    assert_json(json_array_get(tests, 2),
                "{'name': 'T::bad[a::b]', 'outcome': 'failed', 'seconds': 0.001, 'message': 'no', "
                "'node': 'n1', 'rank': 0, 'gpus': [], 'attempts': 1, 'flaky': false}");
    json_t *flaky = json_array_get(tests, 1);
    assert_json(json_object_get(flaky, "gpus"), "['2']");
    assert_json(json_object_get(json_array_get(json_object_get(flaky, "history"), 0), "message"),
                "'by chance'");
}

static void test_junit(void)
{
    g_autoptr(Sample) sample = sample_new();
    g_autoptr(Run) run = load_mixed(sample);
    g_autofree char *xml = sample_report(run, junit_write);
    assert_well_formed(xml);
    assert_contains(xml, "name=\"dir/s\" tests=\"7\" failures=\"2\" errors=\"1\" skipped=\"2\"");
    assert_contains(xml, "classname=\"dir.s.T\" name=\"bad[a::b]\" time=\"0.001\">"
                         "<failure type=\"failed\" message=\"no\">line 3</failure>");
    assert_contains(xml, "classname=\"dir.s\" name=\"skip\"");
    assert_contains(xml, "<flakyError type=\"error\" message=\"by chance\">");
    assert_lacks(xml, "(run)");
}

static void test_junit_is_red_without_named_failures(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_suite(sample, "s");
    sample_tally(sample, 5, O(FAILED), 2);
    sample->close->complete = false;
    g_autoptr(Run) run = sample_load(sample);
    g_autofree char *xml = sample_report(run, junit_write);
    assert_contains(xml, "<error type=\"error\" message=\"the log counts 2 failed tests");
    assert_contains(xml, "name=\"(run)\"><error type=\"error\" message=\"incomplete: ");
}

static void test_trace(void)
{
    g_autoptr(Sample) sample = sample_new();
    g_autoptr(Run) run = load_mixed(sample);
    g_autoptr(json_t) root = parse_json(run, trace_write);
    json_t *events = json_object_get(root, "traceEvents");
    g_assert_cmpint(json_array_size(events), ==, 1 + 2 + 2 + 8);
    assert_json(
        json_array_get(events, 3),
        "{'ph': 'M', 'name': 'thread_name', 'pid': 1, 'tid': 2, 'args': {'name': 'slot 1'}}");
    assert_json(json_array_get(events, 12),
                "{'ph': 'X', 'name': 'T::flaky', 'pid': 1, 'tid': 2, 'cat': 'test', 'ts': 7000, "
                "'dur': 1000, 'args': {'outcome': 'passed'}}");
}

static void test_hostile_text(void)
{
    g_autoptr(Sample) sample = sample_new();
    sample_environment(sample, HOSTILE, HOSTILE, HOSTILE, NULL);
    sample_environment(sample, "n1", NULL);
    MESSAGE_APPEND(sample->plan, warnings, g_strdup(HOSTILE));
    sample_suite(sample, HOSTILE);
    Tf__Attempt *attempt = sample_test(sample, HOSTILE, O(FAILED), HOSTILE);
    message_set(&attempt->device, HOSTILE);
    g_autoptr(Run) run = sample_load(sample);

    json_decref(parse_json(run, json_write));
    json_decref(parse_json(run, trace_write));
    g_autofree char *xml = sample_report(run, junit_write);
    assert_well_formed(xml);
    const char *names[] = {"table", "easybuild4", "easybuild5", "json", "junit", "trace"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *text = sample_report(run, format_find(names[i], NULL)->write);
        g_assert_true(g_utf8_validate(text, -1, NULL));
        g_assert_null(strpbrk(text, "\033\r\a"));
        assert_lacks(text, "\xc2\x9b");
        assert_lacks(text, "\nVerdict: passed");
    }
}

static void test_folder(void)
{
    g_autoptr(Sample) sample = sample_new();
    g_autoptr(Run) run = load_mixed(sample);
    g_autoptr(GError) error = NULL;
    g_assert_true(formats_write_folder(run, &error));
    g_autofree char *path = g_build_filename(sample->folder, "summary.txt", NULL);
    g_autofree char *table = sample_report(run, table_write), *saved = NULL;
    g_assert_true(g_file_get_contents(path, &saved, NULL, NULL));
    g_assert_cmpstr(saved, ==, table);

    g_autofree char *obstacle = g_strconcat(path, ".part", NULL);
    g_mkdir(obstacle, 0700);
    g_assert_false(formats_write_folder(run, &error));
    assert_contains(error->message, "summary.txt");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/formats/json", test_json);
    g_test_add_func("/formats/junit", test_junit);
    g_test_add_func("/formats/junit-is-red-without-named-failures",
                    test_junit_is_red_without_named_failures);
    g_test_add_func("/formats/trace", test_trace);
    g_test_add_func("/formats/hostile-text", test_hostile_text);
    g_test_add_func("/formats/folder", test_folder);
    return g_test_run();
}
