/* history.h - the ways to write a history.
 *
 * Each function prints a History (reports/history) whole: the runs in order, and then the tests
 * that fail and those that come and go. The HTML page is the JSON in the frame of a run's page.
 */
#pragma once

#include "reports/history/history.h"
#include "reports/write/output/sink.h"

void history_write_table(const History *history, const Sink *sink);
void history_write_markdown(const History *history, const Sink *sink);
void history_write_json(const History *history, const Sink *sink);
void history_write_html(const History *history, const Sink *sink);
