/* easybuild.h - the summary of EasyBuild's PyTorch test step, in the layout of any year. */
#pragma once

#include "reports/read/results/results.h"

typedef struct EasybuildReader EasybuildReader;

EasybuildReader *easybuild_reader_new(Results *results);

/* Reads a clean line, which other readers may want as well. */
void easybuild_read(EasybuildReader *reader, const char *line);

/* Adds what the rest of the log has not shown, so it must be called after the other readers have
 * finished. A whole summary names every failed suite, and then the results are not partial. It
 * frees the reader. */
void easybuild_finish(EasybuildReader *reader);
