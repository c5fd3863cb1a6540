/* pytest_id.h - node ids and outcome words, as they stand in pytest's output. */
#pragma once

#include "proto/outcome.h"

#include <glib.h>

typedef struct {
    const char *file, *name; /* Not terminated. The name is empty for a whole file. */
    size_t file_length, name_length;
    const char *rest;
} PytestId;

/* Reads the id that the text begins with. Its parameters may hold blanks, "::" and " - ". */
bool pytest_id_parse(const char *text, PytestId *id);

typedef struct {
    Tf__Outcome outcome;
    bool is_rerun, is_subtest;
    bool is_timed; /* A duration follows it, which only PyTorch adds. */
    uint64_t duration_us;
    const char *rest;
} PytestWord;

/* Reads the "PASSED [0.01s]" that the text begins with. */
bool pytest_word_parse(const char *text, PytestWord *word);

/* Finds the outcome word at the end of a test's line, behind whatever the test printed. */
bool pytest_word_find(const char *text, PytestWord *word);
