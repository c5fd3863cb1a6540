/* transcript.h - the head and the tail of output that may be of any length. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    GString *kept;
    uint64_t cut_bytes; /* Between the head and the rest. */
} Transcript;

void transcript_init(Transcript *transcript);
void transcript_clear(Transcript *transcript);

void transcript_add(Transcript *transcript, const char *bytes, size_t length);
void transcript_reset(Transcript *transcript);

/* The head and the tail, around a line that says what was cut. The caller frees the result. */
GString *transcript_text(const Transcript *transcript);
