#include "reports/read/junit_xml.h"

#include "proto/error.h"
#include "proto/limits.h"
#include "proto/text.h"
#include "reports/read/attempt.h"
#include "reports/read/excerpt.h"
#include "reports/read/pattern.h"

#include <expat.h>
#include <string.h>

/* Expat holds a whole tag, and a stack of open ones, in memory. */
enum { MAX_TAG_BYTES = 32 << 20, MAX_DEPTH = 256 };

struct JunitXml {
    XML_Parser parser;
    GPtrArray *cases;
    GPtrArray *groups; /* The names of the open <testsuite> elements. */
    unsigned depth;
    bool has_root, ended, from_pytest, from_gtest;
    char *problem;
    int64_t fed_bytes, parsed_bytes;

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

static void refuse(JunitXml *xml, char *problem)
{
    g_free(xml->problem);
    xml->problem = problem;
    XML_StopParser(xml->parser, XML_FALSE);
}

static void begin_case(JunitXml *xml, const char **attributes)
{
    XmlCase *test = g_new0(XmlCase, 1);
    GPtrArray *groups = xml->groups;
    test->group = g_strdup(groups->len > 0 ? groups->pdata[groups->len - 1] : "");
    test->classname = copy_name(attributes, "classname");
    test->name = copy_name(attributes, "name");
    test->file = copy_name(attributes, "file");
    test->status = copy_name(attributes, "status");
    test->from_pytest = xml->from_pytest || g_str_equal(test->group, "pytest");
    test->from_gtest = *test->status && (xml->from_gtest || *attribute(attributes, "result"));
    test->retries = g_ptr_array_new_with_free_func(message_free);
    test->attempt = message_new(&tf__attempt__descriptor);
    test->attempt->outcome = TF__OUTCOME__PASSED;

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
        if (details[i].is_retry && xml->open->retries->len < LIMIT_RETRIES) {
            Tf__Attempt *retry = message_new(&tf__attempt__descriptor);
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
    g_autofree char *output = excerpt_take(&xml->output);
    if (test->attempt->outcome != TF__OUTCOME__PASSED)
        attempt_set_output(test->attempt, output);
    /* pytest leaves a case with no name when it is interrupted. */
    if (*test->name)
        g_ptr_array_add(xml->cases, test);
    else
        case_free(test);
}

static void XMLCALL on_start(void *data, const char *element, const char **attributes)
{
    JunitXml *xml = data;
    bool is_group = g_str_equal(element, "testsuite");
    xml->parsed_bytes = xml->fed_bytes;
    if (++xml->depth > MAX_DEPTH) {
        refuse(xml, g_strdup("its elements are nested too deeply"));
    } else if (xml->depth == 1 && !is_group && !g_str_equal(element, "testsuites")) {
        refuse(xml,
               g_strdup_printf("its root is <%.40s>, not <testsuites> or <testsuite>", element));
    } else if (xml->open) {
        if (xml->depth == xml->open_depth + 1)
            begin_detail(xml, element, attributes);
    } else if (is_group) {
        g_ptr_array_add(xml->groups, copy_name(attributes, "name"));
    } else if (g_str_equal(element, "testcase")) {
        begin_case(xml, attributes);
    } else if (xml->depth == 1) {
        xml->from_gtest = g_str_equal(attribute(attributes, "name"), "AllTests");
        xml->from_pytest = g_str_equal(attribute(attributes, "name"), "pytest tests");
    }
    xml->has_root |= !xml->problem;
}

static void XMLCALL on_end(void *data, const char *element)
{
    JunitXml *xml = data;
    if (xml->problem)
        return;
    if (xml->open && xml->depth == xml->open_depth)
        end_case(xml);
    else if (xml->open && xml->depth == xml->open_depth + 1)
        end_detail(xml);
    else if (!xml->open && g_str_equal(element, "testsuite"))
        g_ptr_array_remove_index(xml->groups, xml->groups->len - 1);
    xml->ended = --xml->depth == 0;
}

static void XMLCALL on_text(void *data, const char *text, int length)
{
    JunitXml *xml = data;
    xml->parsed_bytes = xml->fed_bytes;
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
        refuse(data, g_strdup("its DOCTYPE declares entities or the like, which are never read"));
}

JunitXml *junit_xml_new(bool is_utf8)
{
    JunitXml *xml = g_new0(JunitXml, 1);
    xml->parser = XML_ParserCreate(is_utf8 ? "UTF-8" : NULL);
    xml->cases = g_ptr_array_new_with_free_func(case_free);
    xml->groups = g_ptr_array_new_with_free_func(g_free);
    XML_SetUserData(xml->parser, xml);
    XML_SetElementHandler(xml->parser, on_start, on_end);
    XML_SetCharacterDataHandler(xml->parser, on_text);
    XML_SetStartDoctypeDeclHandler(xml->parser, on_doctype);
    return xml;
}

void junit_xml_free(JunitXml *xml)
{
    XML_ParserFree(xml->parser);
    g_ptr_array_unref(xml->cases);
    g_ptr_array_unref(xml->groups);
    g_clear_pointer(&xml->open, case_free);
    excerpt_clear(&xml->text);
    excerpt_clear(&xml->output);
    g_free(xml->problem);
    g_free(xml);
}

static void parse(JunitXml *xml, const char *bytes, size_t count, bool is_last)
{
    if (XML_Parse(xml->parser, bytes, (int)count, is_last) != XML_STATUS_ERROR || xml->problem)
        return;
    if (is_last && !xml->ended)
        xml->problem = g_strdup(xml->has_root ? "the XML is cut off" : "it has no XML element");
    else if (!xml->ended)
        xml->problem = g_strdup_printf("line %lu: %s", XML_GetCurrentLineNumber(xml->parser),
                                       XML_ErrorString(XML_GetErrorCode(xml->parser)));
}

bool junit_xml_feed(JunitXml *xml, const char *bytes, size_t count)
{
    if (xml->problem || xml->ended)
        return false;
    if (xml->fed_bytes == 0) /* A declaration must come first. */
        for (; count > 0 && g_ascii_isspace(*bytes); count--)
            bytes++;

    /* Frameworks copy their tests' colour codes into the file, though XML forbids them. */
    g_autofree char *legal = g_malloc(count + 1);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (bytes[i] == '\x1b' && i + 1 < count && bytes[i + 1] == '[')
            for (i += 2; i < count && (g_ascii_isdigit(bytes[i]) || bytes[i] == ';');)
                i++;
        else if ((guchar)bytes[i] >= ' ' || bytes[i] == '\t' || bytes[i] == '\n' ||
                 bytes[i] == '\r')
            legal[kept++] = bytes[i];
    }
    xml->fed_bytes += (int64_t)count;
    parse(xml, legal, kept, false);
    if (!xml->problem && xml->fed_bytes - xml->parsed_bytes > MAX_TAG_BYTES)
        xml->problem = g_strdup_printf("it has a tag of more than %d MiB", MAX_TAG_BYTES >> 20);
    return !xml->problem && !xml->ended;
}

bool junit_xml_finish(JunitXml *xml, GError **error)
{
    if (!xml->problem && !xml->ended)
        parse(xml, "", 0, true);
    return !xml->problem || fail(error, "%s", xml->problem);
}

bool junit_xml_has_root(const JunitXml *xml)
{
    return xml->has_root;
}

GPtrArray *junit_xml_cases(const JunitXml *xml)
{
    return xml->cases;
}
