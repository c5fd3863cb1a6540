#include "reports/read/junit/junit_xml.h"

#include "proto/util/error.h"
#include "proto/util/excerpt.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "reports/read/junit/xml_text.h"
#include "reports/read/results/attempt.h"
#include "reports/read/text/pattern.h"

#include <expat.h>
#include <string.h>

/* Expat holds a whole tag, and a stack of open ones, in memory. */
enum { MAX_TAG_BYTES = 32 << 20, MAX_DEPTH = 256 };

typedef struct {
    uint64_t tests, failures; /* Errors count as failures. */
} XmlCounts;

/* An open <testsuite> or <testsuites>. */
typedef struct {
    char *name;
    XmlCounts declared;      /* What its attributes say. */
    XmlCounts listed_before; /* What the file had listed when it began. */
} XmlGroup;

struct JunitXml {
    XML_Parser parser;
    GPtrArray *cases;
    GArray *groups; /* Of XmlGroup. */
    unsigned depth;
    bool has_root, ended, from_pytest, from_gtest, from_pytorch;
    char *problem; /* Why the parser stopped. */
    char *gap;     /* Why results may be missing from well-formed XML. */
    XmlCounts listed;
    uint64_t per_case; /* How much one case may add to the document's counts. */

    /* Another document may follow, so the text is kept until the parser has passed it. */
    GString *raw, *unparsed;
    int64_t dropped_bytes, parsed_bytes; /* From the start of the document. */

    XmlCase *open; /* Inside a <testcase>. */
    unsigned open_depth;
    Tf__Attempt *described; /* The attempt whose element's text is being read, or NULL. */
    bool in_output;
    Excerpt text, output;
};

static void case_free(void *data)
{
    XmlCase *test = data;
    g_free(test->group);
    g_free(test->classname);
    g_free(test->name);
    g_free(test->file);
    g_free(test->status);
    g_ptr_array_unref(test->retries);
    message_free(test->attempt);
    g_free(test);
}

static void group_clear(void *group)
{
    g_free(((XmlGroup *)group)->name);
}

static XmlGroup *innermost_group(const JunitXml *xml)
{
    return &g_array_index(xml->groups, XmlGroup, xml->groups->len - 1);
}

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (g_str_equal(attributes[0], name))
            return attributes[1];
    return "";
}

static char *copy_name(const char **attributes, const char *name)
{
    return text_cap(attribute(attributes, name), LIMIT_NAME_BYTES / 2 - 8);
}

/* Stops the parser, and takes over the problem, which may be NULL. */
static void stop(JunitXml *xml, char *problem)
{
    g_free(xml->problem);
    xml->problem = problem;
    XML_StopParser(xml->parser, XML_FALSE);
}

static void begin_case(JunitXml *xml, const char **attributes)
{
    XmlCase *test = g_new0(XmlCase, 1);
    test->group = g_strdup(innermost_group(xml)->name);
    test->classname = copy_name(attributes, "classname");
    test->name = copy_name(attributes, "name");
    test->file = copy_name(attributes, "file");
    test->status = copy_name(attributes, "status");
    test->from_pytest = xml->from_pytest || g_str_equal(test->group, "pytest");
    test->from_gtest = *test->status && (xml->from_gtest || *attribute(attributes, "result"));
    test->retries = g_ptr_array_new_with_free_func(message_free);
    test->attempt = attempt_new(TF__OUTCOME__PASSED);

    /* Surefire groups thousands with commas; others have a decimal comma. */
    g_autofree char *time = g_strndup(attribute(attributes, "time"), 32);
    g_auto(GStrv) parts = g_strsplit(time, ",", -1);
    g_autofree char *seconds = g_strjoinv(strchr(time, '.') ? "" : ".", parts);
    test->attempt->duration_us = parse_seconds_as_us(seconds);
    xml->open = test;
    xml->open_depth = xml->depth;
}

static void describe(JunitXml *xml, Tf__Attempt *attempt, Tf__Outcome outcome,
                     const char **attributes)
{
    const char *type = attribute(attributes, "type");
    const char *message = attribute(attributes, "message");
    bool expected = g_str_equal(type, "pytest.xfail") || g_str_equal(type, "XFAIL");
    attempt->outcome = outcome == TF__OUTCOME__SKIPPED && expected ? TF__OUTCOME__XFAILED : outcome;
    if (g_str_equal(type, "UnexpectedSuccess"))
        attempt->outcome = TF__OUTCOME__XPASSED;
    Tf__Outcome own; /* testfan's own files name the outcome. */
    if (outcome_parse(type, &own) && outcome_fails(own, true) && outcome != TF__OUTCOME__SKIPPED)
        attempt->outcome = own;
    attempt->strict = attempt->outcome == TF__OUTCOME__XPASSED;
    bool is_exception = g_str_has_suffix(type, "Error") || g_str_has_suffix(type, "Exception");
    g_autofree char *typed = is_exception && !after_prefix(message, type)
                                 ? g_strconcat(type, *message ? ": " : "", message, NULL)
                                 : NULL;
    attempt_set_message(attempt, typed ? typed : message);
    xml->described = attempt;
}

static void begin_detail(JunitXml *xml, const char *element, const char **attributes)
{
    static const struct {
        const char *element;
        Tf__Outcome outcome;
        bool is_retry;
    } details[] = {
        {"failure", TF__OUTCOME__FAILED, false},     {"error", TF__OUTCOME__ERROR, false},
        {"skipped", TF__OUTCOME__SKIPPED, false},    {"rerun", TF__OUTCOME__FAILED, true},
        {"flakyFailure", TF__OUTCOME__FAILED, true}, {"flakyError", TF__OUTCOME__ERROR, true},
        {"rerunFailure", TF__OUTCOME__FAILED, true}, {"rerunError", TF__OUTCOME__ERROR, true},
    };
    Tf__Attempt *attempt = xml->open->attempt;
    xml->in_output = g_str_equal(element, "system-out") || g_str_equal(element, "system-err");
    for (size_t i = 0; i < G_N_ELEMENTS(details); i++) {
        if (!g_str_equal(element, details[i].element))
            continue;
        Tf__Outcome outcome = details[i].outcome;
        xml->listed.failures += outcome != TF__OUTCOME__SKIPPED;
        if (details[i].is_retry && xml->open->retries->len < LIMIT_RETRIES) {
            Tf__Attempt *retry = attempt_new(outcome);
            g_ptr_array_add(xml->open->retries, retry);
            describe(xml, retry, outcome, attributes);
        } else if (!details[i].is_retry &&
                   (!attempt_fails(attempt) ||
                    (attempt->outcome == TF__OUTCOME__ERROR && outcome == TF__OUTCOME__FAILED))) {
            describe(xml, attempt, outcome, attributes);
        }
    }
}

static void end_detail(JunitXml *xml)
{
    Tf__Attempt *attempt = g_steal_pointer(&xml->described);
    xml->in_output = false;
    if (!attempt)
        return;
    g_autofree char *text = excerpt_take(&xml->text);
    if (!*attempt->message)
        attempt_set_message(attempt, text);
    /* The attribute may be cut short, wrapped in other words, or the whole traceback. */
    if (attempt_fails(attempt))
        attempt_set_traceback(attempt, text);
}

static void end_case(JunitXml *xml)
{
    XmlCase *test = g_steal_pointer(&xml->open);
    Tf__Attempt *attempt = test->attempt;
    g_autofree char *output = excerpt_take(&xml->output);
    if (attempt->outcome == TF__OUTCOME__PASSED &&
        g_ascii_strncasecmp(test->status, "fail", 4) == 0) {
        attempt->outcome = TF__OUTCOME__FAILED;
        xml->listed.failures++;
    }
    xml->listed.tests++;
    if (attempt->outcome != TF__OUTCOME__PASSED)
        attempt_set_output(attempt, output);
    if (*test->name || attempt_fails(attempt)) {
        g_ptr_array_add(xml->cases, test);
        return;
    }
    /* run_test.py takes up an interrupted pytest in another process, with a report of its own. */
    if (attempt->outcome == TF__OUTCOME__PASSED && !xml->from_pytorch && !xml->gap)
        xml->gap = g_strdup("a test case has no name, as when pytest is interrupted");
    case_free(test);
}

/* Returns how much one case of the suite may count. Catch2 and doctest count assertions. pytest
 * counts subtests, and a hundred for each case are less likely than a file that lost its cases.
 * Other tools call a suite "pytest" too, but pytest also names the host. */
static uint64_t count_per_case(const JunitXml *xml, const char **attributes)
{
    enum { MOST_SUBTESTS = 100 };
    const char *host = attribute(attributes, "hostname");
    bool is_pytest = xml->from_pytest || g_str_equal(attribute(attributes, "name"), "pytest");
    if ((is_pytest && xml->from_pytorch) || g_str_equal(host, "tbd") ||
        *attribute(attributes, "doctest_version"))
        return UINT32_MAX;
    return is_pytest && *host ? MOST_SUBTESTS : 1;
}

static void begin_group(JunitXml *xml, const char *element, const char **attributes)
{
    XmlGroup group = {
        .name = g_str_equal(element, "testsuite") ? copy_name(attributes, "name") : g_strdup(""),
        .declared = {parse_count(attribute(attributes, "tests")),
                     parse_count(attribute(attributes, "failures")) +
                         parse_count(attribute(attributes, "errors"))},
        .listed_before = xml->listed,
    };
    g_array_append_val(xml->groups, group);
    if (xml->depth == 1 && !*group.name) {
        xml->from_gtest = g_str_equal(attribute(attributes, "name"), "AllTests");
        xml->from_pytest = g_str_equal(attribute(attributes, "name"), "pytest tests");
    }
    xml->per_case = MAX(xml->per_case, count_per_case(xml, attributes));
}

static void note_shortfall(JunitXml *xml, const char *noun, uint64_t declared, uint64_t listed)
{
    if (xml->gap || listed * xml->per_case >= declared)
        return;
    const char *name = innermost_group(xml)->name;
    xml->gap = g_strdup_printf("%s%s declares %s %s%s, but lists %s", *name ? "its suite " : "it",
                               name, text_count(declared).text, noun, text_plural(declared),
                               text_count(listed).text);
}

static void end_group(JunitXml *xml)
{
    const XmlGroup *group = innermost_group(xml);
    note_shortfall(xml, "test", group->declared.tests,
                   xml->listed.tests - group->listed_before.tests);
    note_shortfall(xml, "failure", group->declared.failures,
                   xml->listed.failures - group->listed_before.failures);
    g_array_set_size(xml->groups, xml->groups->len - 1);
}

static bool is_group(const char *element)
{
    return g_str_equal(element, "testsuite") || g_str_equal(element, "testsuites");
}

static void note_progress(JunitXml *xml)
{
    xml->parsed_bytes = XML_GetCurrentByteIndex(xml->parser);
}

static void XMLCALL on_start(void *data, const char *element, const char **attributes)
{
    JunitXml *xml = data;
    note_progress(xml);
    if (++xml->depth > MAX_DEPTH) {
        stop(xml, g_strdup("its elements are nested too deeply"));
    } else if (xml->depth == 1 && !is_group(element)) {
        stop(xml, g_strdup_printf("its root is <%.40s>, not <testsuites> or <testsuite>", element));
    } else if (xml->open) {
        if (xml->depth == xml->open_depth + 1)
            begin_detail(xml, element, attributes);
    } else if (is_group(element)) {
        begin_group(xml, element, attributes);
    } else if (g_str_equal(element, "testcase")) {
        begin_case(xml, attributes);
    } else if (g_str_equal(element, "failure") || g_str_equal(element, "error")) {
        /* A failure directly inside a suite, as of a fixture, is a case without a name. */
        begin_case(xml, (const char *[]){NULL});
        begin_detail(xml, element, attributes);
    }
    xml->has_root |= !xml->problem;
}

static void XMLCALL on_end(void *data, const char *element)
{
    JunitXml *xml = data;
    if (xml->problem)
        return;
    note_progress(xml);
    if (xml->open && xml->depth <= xml->open_depth + 1)
        end_detail(xml);
    if (xml->open && xml->depth == xml->open_depth)
        end_case(xml);
    else if (!xml->open && is_group(element))
        end_group(xml);
    if (--xml->depth > 0)
        return;
    xml->ended = true;
    xml->parsed_bytes += XML_GetCurrentByteCount(xml->parser);
    stop(xml, NULL);
}

static void XMLCALL on_text(void *data, const char *text, int length)
{
    JunitXml *xml = data;
    note_progress(xml);
    if (xml->described || xml->in_output)
        excerpt_add(xml->described ? &xml->text : &xml->output, text, length);
}

/* No framework writes declarations, and without them there is neither a bomb nor an external
 * entity. Expat itself never opens a file. */
static void XMLCALL on_doctype(void *data, G_GNUC_UNUSED const char *name,
                               G_GNUC_UNUSED const char *system_id,
                               G_GNUC_UNUSED const char *public_id, int has_declarations)
{
    if (has_declarations)
        stop(data, g_strdup("its DOCTYPE declares entities or the like, which are never read"));
}

static void begin_document(JunitXml *xml)
{
    XML_ParserReset(xml->parser, "UTF-8");
    XML_SetUserData(xml->parser, xml);
    XML_SetElementHandler(xml->parser, on_start, on_end);
    XML_SetCharacterDataHandler(xml->parser, on_text);
    XML_SetStartDoctypeDeclHandler(xml->parser, on_doctype);
    xml->ended = xml->from_pytest = xml->from_gtest = false;
    xml->per_case = 0;
    xml->dropped_bytes = xml->parsed_bytes = 0;
}

JunitXml *junit_xml_new(bool from_pytorch)
{
    JunitXml *xml = g_new0(JunitXml, 1);
    xml->parser = XML_ParserCreate(NULL);
    xml->cases = g_ptr_array_new_with_free_func(case_free);
    xml->groups = g_array_new(FALSE, FALSE, sizeof(XmlGroup));
    g_array_set_clear_func(xml->groups, group_clear);
    xml->from_pytorch = from_pytorch;
    xml->raw = g_string_new(NULL);
    xml->unparsed = g_string_new(NULL);
    begin_document(xml);
    return xml;
}

void junit_xml_free(JunitXml *xml)
{
    XML_ParserFree(xml->parser);
    g_ptr_array_unref(xml->cases);
    g_array_unref(xml->groups);
    g_clear_pointer(&xml->open, case_free);
    excerpt_clear(&xml->text);
    excerpt_clear(&xml->output);
    g_string_free(xml->raw, TRUE);
    g_string_free(xml->unparsed, TRUE);
    g_free(xml->problem);
    g_free(xml->gap);
    g_free(xml);
}

/* Parses the unparsed text from `from` on. The parser has already been given what precedes that. */
static void parse(JunitXml *xml, size_t from, bool is_last)
{
    GString *text = xml->unparsed;
    bool failed = XML_Parse(xml->parser, text->str + from, (int)(text->len - from), is_last) ==
                  XML_STATUS_ERROR;
    g_string_erase(text, 0, xml->parsed_bytes - xml->dropped_bytes);
    xml->dropped_bytes = xml->parsed_bytes;
    if (xml->problem || xml->ended)
        return;
    if (is_last)
        xml->problem = g_strdup(xml->has_root ? "the XML is cut off" : "it has no XML element");
    else if (failed)
        xml->problem = g_strdup_printf("line %lu: %s", XML_GetCurrentLineNumber(xml->parser),
                                       XML_ErrorString(XML_GetErrorCode(xml->parser)));
    else if (text->len > MAX_TAG_BYTES)
        xml->problem = g_strdup_printf("it has a tag of more than %d MiB", MAX_TAG_BYTES >> 20);
}

/* Parses the documents that follow the first, as in files that were joined with cat. */
static void parse_further_documents(JunitXml *xml)
{
    static const char root[] = "<testsuite";
    GString *text = xml->unparsed;
    while (xml->ended && !xml->problem) {
        const char *start = strstr(text->str, root);
        g_string_erase(text, 0,
                       start ? start - text->str
                             : (gssize)(text->len - MIN(text->len, strlen(root))));
        if (!start)
            return;
        begin_document(xml);
        parse(xml, 0, false);
    }
}

bool junit_xml_feed(JunitXml *xml, const char *bytes, size_t count)
{
    if (xml->problem)
        return false;
    size_t from = xml->unparsed->len;
    if (from == 0 && !xml->has_root) /* A declaration must come first. */
        for (; count > 0 && g_ascii_isspace(*bytes); count--)
            bytes++;
    xml_text_take(xml->unparsed, g_string_append_len(xml->raw, bytes, (gssize)count));
    if (!xml->ended)
        parse(xml, from, false);
    parse_further_documents(xml);
    return !xml->problem;
}

bool junit_xml_is_open(const JunitXml *xml)
{
    return !xml->problem && !xml->ended;
}

bool junit_xml_finish(JunitXml *xml, GError **error)
{
    while (junit_xml_is_open(xml)) {
        parse(xml, xml->unparsed->len, true);
        parse_further_documents(xml);
    }
    const char *problem = xml->problem ? xml->problem : xml->gap;
    return !problem || fail(error, "%s", problem);
}

bool junit_xml_has_root(const JunitXml *xml)
{
    return xml->has_root;
}

GPtrArray *junit_xml_cases(const JunitXml *xml)
{
    return xml->cases;
}
