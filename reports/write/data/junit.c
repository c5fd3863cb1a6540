/* JUnit XML, valid against the schema of Jenkins' xUnit plugin (junit-10.xsd). */
#include "reports/write/data/junit.h"

#include "proto/util/text.h"
#include "reports/analysis/conclusion.h"

#include <inttypes.h>
#include <string.h>

/* JUnit knows four ways for a test to end. */
typedef enum { CASE_PASSED, CASE_FAILURE, CASE_ERROR, CASE_SKIPPED, CASE_KINDS } CaseKind;

static const char *const elements[] = {
    [CASE_FAILURE] = "failure", [CASE_ERROR] = "error", [CASE_SKIPPED] = "skipped"};

/* A test that did not run is an error, since a skip would leave the build green. */
static CaseKind kind_of(const RunTest *test)
{
    if (test->fails && test->known)
        return CASE_SKIPPED;
    if (test->outcome == TF__OUTCOME__FAILED || test->outcome == TF__OUTCOME__XPASSED)
        return test->fails ? CASE_FAILURE : CASE_PASSED;
    if (test->fails || test->outcome == TF__OUTCOME__NOT_RUN)
        return CASE_ERROR;
    return test->outcome == TF__OUTCOME__PASSED ? CASE_PASSED : CASE_SKIPPED;
}

static void put_escaped(FILE *out, const char *printable, bool in_attribute)
{
    for (const char *at = printable; *at; at++) {
        size_t plain = strcspn(at, in_attribute ? "<>&\"\n\t\r" : "<>&\r");
        fwrite(at, 1, plain, out);
        at += plain;
        if (!*at)
            break;
        const char *entity = *at == '<' ? "lt" : *at == '>' ? "gt" : *at == '&' ? "amp" : NULL;
        if (entity)
            fprintf(out, "&%s;", entity);
        else
            fprintf(out, "&#%d;", *at);
    }
}

static void put_attribute(FILE *out, const char *name, const char *value)
{
    g_autofree char *printable = text_printable(value, -1);
    fprintf(out, " %s=\"", name);
    put_escaped(out, printable, true);
    putc('"', out);
}

static void put_text(FILE *out, const char *text, size_t bytes)
{
    g_autofree char *printable = text_printable(bytes ? text : "", (gssize)bytes);
    put_escaped(out, printable, false);
}

/* The schema allows three decimals. */
static void put_time(FILE *out, int64_t us)
{
    int64_t ms = (us + 500) / 1000;
    fprintf(out, " time=\"%" PRId64 ".%03" PRId64 "\"", ms / 1000, ms % 1000);
}

static void put_element(FILE *out, const char *element, const char *text, size_t bytes)
{
    if (bytes == 0)
        return;
    fprintf(out, "<%s>", element);
    put_text(out, text, bytes);
    fprintf(out, "</%s>", element);
}

static void open_result(FILE *out, const char *element, const char *type, const char *message)
{
    fprintf(out, "<%s type=\"%s\"", element, type);
    put_attribute(out, "message", message);
    putc('>', out);
}

static void write_skip(FILE *out, const RunTest *test)
{
    const char *message = test->decisive->message;
    if (test->fails) {
        const char *reason = *test->known->reason ? test->known->reason : message;
        g_autofree char *text = g_strconcat("known failure: ", reason, NULL);
        open_result(out, "skipped", "known_failure", text);
    } else {
        /* pytest's word, by which readers tell an expected failure from a skip. */
        bool expected = test->outcome == TF__OUTCOME__XFAILED;
        open_result(out, "skipped", expected ? "pytest.xfail" : outcome_name(test->outcome),
                    message);
    }
    fputs("</skipped>", out);
}

static void write_failure(FILE *out, const Run *run, const RunTest *test, const char *element)
{
    g_autoptr(Tf__Attempt) details =
        test->decisive ? run_details(run, test->decisive) : message_new(&tf__attempt__descriptor);
    const char *type = outcome_name(test->outcome);
    open_result(out, element, type, *details->message ? details->message : type);
    put_text(out, details->traceback, strlen(details->traceback));
    fprintf(out, "</%s>", element);
    put_element(out, "system-out", (const char *)details->output.data, details->output.len);
}

/* Surefire's way to tell of failures that a retry made up for. */
static void write_flaky_attempts(FILE *out, const Run *run, const RunTest *test)
{
    g_autoptr(GPtrArray) attempts = run_attempts(test->last);
    for (guint i = 0; i < attempts->len; i++) {
        const RunAttempt *attempt = attempts->pdata[i];
        if (!outcome_fails(attempt->outcome, attempt->strict))
            continue;
        g_autoptr(Tf__Attempt) details = run_details(run, attempt);
        const char *element =
            attempt->outcome == TF__OUTCOME__FAILED ? "flakyFailure" : "flakyError";
        open_result(out, element, outcome_name(attempt->outcome), attempt->message);
        put_element(out, "stackTrace", details->traceback, strlen(details->traceback));
        fprintf(out, "</%s>", element);
    }
}

/* The last "::" that is not in the parameters, or NULL. */
static const char *end_of_class(const char *name)
{
    return g_strrstr_len(name, (gssize)strcspn(name, "["), "::");
}

/* EasyBuild knows a case as CLASSNAME.NAME and rejects a file that has one twice, which two names
 * can become once they are dotted and printable. */
static void open_case(FILE *out, const char *module, const char *test_name, GHashTable *taken)
{
    const char *split = end_of_class(test_name);
    g_autoptr(GString) class = g_string_new(module);
    for (const char *at = test_name; split && at <= split;) {
        const char *end = MIN(strstr(at, "::"), split);
        g_string_append_len(g_string_append_c(class, '.'), at, end - at);
        at = end + 2;
    }
    g_autofree char *class_name = text_one_line(class->str);
    g_autofree char *own_name = text_one_line(split ? split + 2 : test_name);

    char *key = g_strconcat(class_name, ".", own_name, NULL);
    size_t name_at = strlen(class_name) + 1;
    for (guint n = g_hash_table_size(taken); g_hash_table_contains(taken, key); n++) {
        g_free(key);
        key = g_strdup_printf("%s.%s #%u", class_name, own_name, n);
    }
    g_hash_table_add(taken, key);
    fputs("<testcase", out);
    put_attribute(out, "classname", class_name);
    put_attribute(out, "name", key + name_at);
}

static void finish_case(FILE *out, const Run *run, const RunTest *test)
{
    CaseKind kind = kind_of(test);
    put_time(out, test->decisive ? test->decisive->duration_us : 0);
    if (kind == CASE_PASSED && !test->flaky && !test->passed_on_rerun) {
        fputs("/>\n", out);
        return;
    }
    putc('>', out);
    if (kind == CASE_PASSED)
        write_flaky_attempts(out, run, test);
    else if (kind == CASE_SKIPPED)
        write_skip(out, test);
    else
        write_failure(out, run, test, elements[kind]);
    fputs("</testcase>\n", out);
}

/* A case that stands for what went wrong without a test to show for it. */
static void write_stand_in(FILE *out, const char *class_name, const char *name, const char *message)
{
    fputs("<testcase", out);
    put_attribute(out, "classname", class_name);
    fprintf(out, " name=\"%s\">", name);
    open_result(out, "error", "error", message);
    fputs("</error></testcase>\n", out);
}

static void open_suite(FILE *out, const char *name, const uint32_t *counts, int64_t us)
{
    uint32_t tests = 0;
    for (int i = 0; i < CASE_KINDS; i++)
        tests += counts[i];
    fputs("<testsuite", out);
    put_attribute(out, "name", name);
    fprintf(out, " tests=\"%u\" failures=\"%u\" errors=\"%u\" skipped=\"%u\"", tests,
            counts[CASE_FAILURE], counts[CASE_ERROR], counts[CASE_SKIPPED]);
    put_time(out, us);
    fputs(">\n", out);
}

/* What is wrong with the suite that none of its named tests shows, or NULL. */
static char *unnamed_problem(const RunSuite *suite, const uint32_t *counts)
{
    uint32_t unnamed = suite->totals.failing;
    for (uint32_t i = 0; i < suite->n_tests; i++)
        unnamed -= suite->tests[i].fails;
    if (unnamed > 0)
        return g_strdup_printf("the log counts %u failed test%s that it does not name", unnamed,
                               text_plural(unnamed));
    if (run_suite_uncounted(suite) && counts[CASE_FAILURE] + counts[CASE_ERROR] == 0)
        return g_strdup(suite->reason);
    return NULL;
}

void junit_write_suite(const Run *run, const RunSuite *suite, const char *name, FILE *out)
{
    uint32_t counts[CASE_KINDS] = {0};
    for (uint32_t i = 0; i < suite->n_tests; i++)
        counts[kind_of(&suite->tests[i])]++;
    g_autofree char *problem = unnamed_problem(suite, counts);
    counts[CASE_ERROR] += problem != NULL;

    g_autofree char *module = g_strdelimit(g_strdup(name), "/", '.');
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    open_suite(out, name, counts, suite->test_us);
    for (uint32_t i = 0; i < suite->n_tests; i++) {
        open_case(out, module, suite->tests[i].name, taken);
        finish_case(out, run, &suite->tests[i]);
    }
    if (problem)
        write_stand_in(out, module, "(suite)", problem);
    fputs("</testsuite>\n", out);
}

void junit_write_prolog(FILE *out)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
}

/* Whether the run did not pass, although no suite shows why. */
static bool needs_stand_in(const Run *run)
{
    for (uint32_t i = 0; run->judgement.verdict == VERDICT_FAILED && i < run->n_suites; i++) {
        const RunSuite *suite = &run->suites[i];
        if (suite->judgement.verdict == VERDICT_FAILED)
            return false;
    }
    return run->judgement.verdict != VERDICT_PASSED;
}

void junit_write(const Run *run, const Sink *sink)
{
    FILE *out = sink->out;
    junit_write_prolog(out);
    fputs("<testsuites name=\"testfan\"", out);
    put_time(out, run->elapsed_us);
    fputs(">\n", out);
    for (uint32_t i = 0; i < run->n_suites; i++)
        junit_write_suite(run, &run->suites[i], run->suites[i].name, out);
    if (needs_stand_in(run)) {
        g_autofree char *reason = conclusion_line(run);
        g_autofree char *message =
            g_strconcat(verdict_name(run->judgement.verdict), ": ", reason, NULL);
        open_suite(out, "testfan", (uint32_t[CASE_KINDS]){[CASE_ERROR] = 1}, 0);
        write_stand_in(out, "testfan", "(run)", message);
        fputs("</testsuite>\n", out);
    }
    fputs("</testsuites>\n", out);
}
