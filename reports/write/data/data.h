/* data.h - reports that other programs read.
 *
 * JSON is for scripts, JUnit XML for CI servers, and the trace for Perfetto. Each is streamed,
 * since a run may have millions of tests. Scripts depend on them, so a key or an element may be
 * added but never changes its meaning.
 */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

void json_write(const Run *run, const Sink *sink);
void junit_write(const Run *run, const Sink *sink);
void trace_write(const Run *run, const Sink *sink);
