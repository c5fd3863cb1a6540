/* log.h - reads a text with every reader at once, since one log holds several formats. */
#pragma once

#include "reports/read/junit/junit_xml.h"
#include "reports/read/results/results.h"
#include "reports/read/text/input.h"

/* The caller frees the results, and *xml, which is the first JUnit document that was pasted into
 * the text, or NULL. */
Results *log_read(Input *input, JunitXml **xml);
