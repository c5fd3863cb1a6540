#include "worker/adapters/python/protocol.h"

#include "proto/outcome.h"

#include <string.h>

#define TOKEN "0123456789abcdef"
#define LIST "test|a;test|b;needs|1|0;loaded|unittest;"

/* Each listener adds to a trace, in which output stands as it came. */
static void on_output(void *trace, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        g_string_append_c(trace, bytes[i] ? bytes[i] : '@');
}

static void on_command(void *trace, const char *whole, const char *prefix, const char *separator)
{
    g_string_append_printf(trace, "<command %s %s %s>", whole, prefix, separator);
}

static void on_shortcuts(void *trace, uint32_t shortcuts)
{
    g_string_append_printf(trace, "<shortcuts %u>", shortcuts);
}

static void on_junit(void *trace, const char *path)
{
    g_string_append_printf(trace, "<junit %s>", path);
}

static void on_loaded(void *trace, const Tf__TestList *list, const char *framework)
{
    g_string_append_printf(trace, "<%zu %zu %s>", list->n_names, list->n_alone, framework);
}

static void on_began(void *trace, uint32_t test)
{
    g_string_append_printf(trace, "<begin %u>", test);
}

static void on_fixture(void *trace, uint32_t first, uint32_t count)
{
    g_string_append_printf(trace, "<fixture %u %u>", first, count);
}

static void on_teardown(void *trace)
{
    g_string_append(trace, "<teardown>");
}

static void on_ended(void *trace, uint32_t test, const Tf__Attempt *result)
{
    g_string_append_printf(trace, "<%u %s %d %s>", test, outcome_name(result->outcome),
                           (int)result->duration_us, result->message);
    if (result->failures)
        g_string_append_printf(trace, "<%u failures, %d>", result->failures,
                               result->shared_teardown);
}

static void on_fault(void *trace, const Tf__Attempt *result)
{
    g_string_append_printf(trace, "<fault %s %s>", result->message, result->traceback);
}

static void on_done(void *trace)
{
    g_string_append(trace, "<done>");
}

static void on_broken(void *trace, const char *reason G_GNUC_UNUSED)
{
    g_string_append(trace, "<broken>");
}

static const PythonListener listener = {on_output, on_command, on_shortcuts, on_junit,
                                        on_loaded, on_began,   on_fixture,   on_teardown,
                                        on_ended,  on_fault,   on_done,      on_broken};

/* With | between fields, and ; after each event. */
static uint64_t add_events(PythonProtocol *protocol, const char *text)
{
    g_autofree char *bytes = g_strdelimit(g_strdelimit(g_strdup(text), "|", 0x1f), ";", 0x1e);
    return python_protocol_add_events(protocol, bytes, strlen(bytes));
}

static void append_marker(GString *output, uint64_t bytes)
{
    g_string_append_c(output, '\0');
    g_string_append_printf(output, TOKEN "%016" G_GINT64_MODIFIER "x", bytes);
}

static void assert_trace(const char *events, const char *expected)
{
    g_autoptr(GString) trace = g_string_new(NULL);
    g_autoptr(PythonProtocol) protocol = python_protocol_new(TOKEN, &listener, trace);
    add_events(protocol, events);
    python_protocol_finish(protocol);
    g_assert_cmpstr(trace->str, ==, expected);
}

static void test_events(void)
{
    assert_trace("command|a|b|c;shortcuts|1|0;shortcuts|0|1;junit|a.xml;" LIST
                 "begin|1;fixture|0|2;teardown;end|1|failed|7||0|0|3|1|0|why|trace;"
                 "fault|error|what|where;done;end|0|pass",
                 "<command a b c><shortcuts 4><shortcuts 8>"
                 "<junit a.xml><2 1 unittest><begin 1><fixture 0 2><teardown>"
                 "<1 failed 7 why><3 failures, 1><fault what where><done>");
}

static void test_nonsense_ends_the_events(void)
{
    const char *bad[] = {"begin|2",
                         "begin|-1",
                         "begin",
                         "fixture|1|2",
                         "end|0|unknown|1|",
                         "end|0|passed||",
                         "test|late",
                         "needs|1|2",
                         "junit|late",
                         "loaded|again",
                         "end|0|failed|7||0|0|many|0|0||",
                         "fault|error|\xff|",
                         "||||||||||||",
                         ""};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autofree char *events = g_strconcat(LIST, bad[i], ";done;", NULL);
        assert_trace(events, "<2 1 unittest><broken>");
    }
    assert_trace("test|a;begin|0;", "<broken>");
    assert_trace("done;", "<broken>");
    assert_trace("needs|1|2;", "<broken>");
    assert_trace("test|a;needs|0|many;", "<broken>");
    g_autofree char *endless = g_strnfill(2 << 20, 'x');
    assert_trace(endless, "<broken>");
}

static void test_output_finds_its_test_however_it_is_cut(void)
{
    for (size_t step = 1; step < 80; step++) {
        g_autoptr(GString) trace = g_string_new(NULL);
        g_autoptr(GString) output = g_string_new("loading");
        g_autoptr(PythonProtocol) protocol = python_protocol_new(TOKEN, &listener, trace);
        append_marker(output, add_events(protocol, LIST "begin|0;"));
        g_string_append_len(output, "one\0\0000123\0", 10);
        append_marker(output, add_events(protocol, "end|0|passed|5|;begin|1;"));
        g_string_append_len(output, "two\00001", 6);

        for (size_t at = 0; at < output->len; at += step)
            python_protocol_add_output(protocol, output->str + at, MIN(step, output->len - at));
        python_protocol_finish(protocol);
        g_assert_cmpstr(trace->str, ==,
                        "loading<2 1 unittest><begin 0>one@@0123@<0 passed 5 ><begin 1>two@01");
    }
}

static void test_events_may_follow_their_marker(void)
{
    g_autoptr(GString) trace = g_string_new(NULL);
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(PythonProtocol) protocol = python_protocol_new(TOKEN, &listener, trace);
    append_marker(output, strlen(LIST "begin|0;"));
    python_protocol_add_output(protocol, output->str, output->len);
    add_events(protocol, LIST "begin|0;end|0|passed|5|;");
    python_protocol_add_output(protocol, "said", 4);
    g_assert_cmpstr(trace->str, ==, "<2 1 unittest><begin 0>said");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/python-protocol/events", test_events);
    g_test_add_func("/python-protocol/nonsense", test_nonsense_ends_the_events);
    g_test_add_func("/python-protocol/output", test_output_finds_its_test_however_it_is_cut);
    g_test_add_func("/python-protocol/late-events", test_events_may_follow_their_marker);
    return g_test_run();
}
