/* junit.h - one suite as JUnit XML, which the easyblock wants in a file of its own. */
#pragma once

#include "reports/write/data/data.h"

/* Writes the document's first line. */
void junit_write_prolog(FILE *out);

/* Writes a <testsuite> with this name, whose cases have their final outcomes and differ in name. */
void junit_write_suite(const Run *run, const RunSuite *suite, const char *name, FILE *out);
