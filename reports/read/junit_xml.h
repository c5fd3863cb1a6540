/* junit_xml.h - the <testcase> elements of a JUnit file, as they are written. */
#pragma once

#include "proto/message.h"

/* Strings are never NULL. */
typedef struct {
    char *group; /* The name of the innermost <testsuite>. */
    char *classname, *name, *file;
    char *status; /* GoogleTest and CTest have it. */
    bool from_pytest, from_gtest;
    GPtrArray *retries; /* Of Tf__Attempt: those that the file tells of besides the decisive one. */
    Tf__Attempt *attempt;
} XmlCase;

typedef struct JunitXml JunitXml;

/* `is_utf8` overrides what the document says of its encoding. */
JunitXml *junit_xml_new(bool is_utf8);
void junit_xml_free(JunitXml *xml);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JunitXml, junit_xml_free)

/* Returns whether more is wanted: not after an error, nor after the document's end. */
bool junit_xml_feed(JunitXml *xml, const char *bytes, size_t count);

/* Fails unless a whole JUnit document was fed. */
bool junit_xml_finish(JunitXml *xml, GError **error);

/* Whether the root element was seen, and was JUnit's. */
bool junit_xml_has_root(const JunitXml *xml);

/* The cases (XmlCase) so far, in order. */
GPtrArray *junit_xml_cases(const JunitXml *xml);
