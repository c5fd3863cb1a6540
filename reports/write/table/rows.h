/* rows.h - the top of the table: a row for each suite, and one for their sum. */
#pragma once

#include "reports/write/formats.h"

void table_rows_write(const Run *run, const Sink *sink);
