/* dump.h - facts from collect_env and its relatives, nvidia-smi, and lists of pip and conda. */
#pragma once

#include "reports/read/results/results.h"

typedef struct DumpReader DumpReader;

DumpReader *dump_reader_new(Results *results);

/* Reads a clean line, which other readers may want as well. */
void dump_read(DumpReader *reader, const char *line);

/* Adds the facts that follow from others, and frees the reader. */
void dump_finish(DumpReader *reader);
