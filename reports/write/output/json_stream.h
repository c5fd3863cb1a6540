/* json_stream.h - writes JSON as it comes. A tree of a million tests would take gigabytes.
 *
 * The outermost value must be an object or an array, and reaches the file when it is closed.
 * `key` names the member inside an object, and is NULL elsewhere.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *out;

    /* Private. */
    int depth;
    int flat_from; /* The depth from which everything stays on one line, or zero. */
    bool needs_comma;
    char pending[4096]; /* A call of stdio for each short word was half the time of a report. */
    size_t n_pending;
} JsonStream;

/* `bracket` is '{' or '['. Each member gets a line of its own, */
void json_stream_open(JsonStream *json, const char *key, char bracket);

/* or all share one. */
void json_stream_open_flat(JsonStream *json, const char *key, char bracket);
void json_stream_close(JsonStream *json, char bracket);

/* Bytes that are not UTF-8 are replaced. NULL is null. */
void json_stream_string(JsonStream *json, const char *key, const char *value);
void json_stream_integer(JsonStream *json, const char *key, int64_t value);
void json_stream_boolean(JsonStream *json, const char *key, bool value);
void json_stream_seconds(JsonStream *json, const char *key, int64_t us);

/* What is not finite is null. */
void json_stream_real(JsonStream *json, const char *key, double value);

/* Takes the value over. NULL is null. */
void json_stream_value(JsonStream *json, const char *key, json_t *value);
