/* rows.h - the top of the table: a row for each suite, and one for their sum. */
#pragma once

#include "reports/model/run.h"
#include "reports/write/output/sink.h"

void table_rows_write(const Run *run, const Sink *sink);
