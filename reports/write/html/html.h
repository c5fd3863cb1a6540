/* html.h - a run as one page that works offline.
 *
 * The C code writes only data: a small overview as JSON (overview.c), and the tests and their
 * details as deflated blocks (bulk.c). page.c puts them into a frame with the scripts and styles of
 * assets/, which build all that is seen.
 */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

void html_write(const Run *run, const Sink *sink);
