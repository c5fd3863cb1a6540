/* junit_xml.h - the <testcase> elements of a JUnit file, as they are written. */
#pragma once

#include "proto/message.h"

/* Strings are never NULL. */
typedef struct {
    char *group;                   /* The name of the innermost <testsuite>. */
    char *classname, *name, *file; /* Only a case that failed may have an empty name. */
    char *status;                  /* GoogleTest and CTest have it. */
    bool from_pytest, from_gtest;
    GPtrArray *retries; /* Of Tf__Attempt: the tries other than the decisive one. */
    Tf__Attempt *attempt;
} XmlCase;

typedef struct JunitXml JunitXml;

/* `from_pytorch` says that the file lies where run_test.py puts its reports. */
JunitXml *junit_xml_new(bool from_pytorch);
void junit_xml_free(JunitXml *xml);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JunitXml, junit_xml_free)

/* Several documents may follow each other, with anything between. Returns false after an error. */
bool junit_xml_feed(JunitXml *xml, const char *bytes, size_t count);

/* Whether a document is waiting for its end. */
bool junit_xml_is_open(const JunitXml *xml);

/* Fails unless whole JUnit documents were fed, which list all that they declare. */
bool junit_xml_finish(JunitXml *xml, GError **error);

/* Whether the root element was seen, and was JUnit's. */
bool junit_xml_has_root(const JunitXml *xml);

/* The cases (XmlCase) so far, in order. */
GPtrArray *junit_xml_cases(const JunitXml *xml);
