/* history.h - the ways to write a history. */
#pragma once

#include "reports/history/history.h"
#include "reports/write/output/sink.h"

void history_write_table(const History *history, const Sink *sink);
void history_write_markdown(const History *history, const Sink *sink);
void history_write_json(const History *history, const Sink *sink);
void history_write_html(const History *history, const Sink *sink);
