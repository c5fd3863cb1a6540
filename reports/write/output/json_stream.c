#include "reports/write/output/json_stream.h"

#include <glib.h>
#include <string.h>

/* ASCII alone cannot steer a terminal. */
enum { DUMP_FLAGS = JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9) };

/* Returns the length of the start that needs no escapes. */
static size_t plain_length(const char *text)
{
    const char *at = text;
    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    return (size_t)(at - text);
}

static void flush(JsonStream *json)
{
    fwrite(json->pending, 1, json->n_pending, json->out);
    json->n_pending = 0;
}

static inline void put_bytes(JsonStream *json, const char *bytes, size_t length)
{
    if (length <= sizeof json->pending - json->n_pending) {
        memcpy(json->pending + json->n_pending, bytes, length);
        json->n_pending += length;
    } else {
        flush(json);
        fwrite(bytes, 1, length, json->out);
    }
}

static inline void put(JsonStream *json, const char *text)
{
    put_bytes(json, text, strlen(text));
}

static int on_dumped(const char *bytes, size_t length, void *json)
{
    put_bytes(json, bytes, length);
    return 0;
}

static void put_value(JsonStream *json, json_t *value)
{
    json_dump_callback(value ? value : json_null(), on_dumped, json, DUMP_FLAGS);
    json_decref(value);
}

static void put_string(JsonStream *json, const char *text)
{
    /* Nearly every string is plain, and Jansson's two allocations would be most of its cost. */
    size_t length = plain_length(text);
    if (text[length]) {
        g_autofree char *valid = g_utf8_make_valid(text, -1);
        put_value(json, json_string(valid));
    } else {
        put(json, "\"");
        put_bytes(json, text, length);
        put(json, "\"");
    }
}

/* printf took a third of the time of a report. */
static void put_digits(JsonStream *json, uint64_t number, int least)
{
    char digits[24], *end = digits + sizeof digits, *first = end;
    for (; number > 0 || end - first < least; number /= 10)
        *--first = (char)('0' + number % 10);
    put_bytes(json, first, (size_t)(end - first));
}

/* Writes the sign, and returns the rest. */
static uint64_t put_sign(JsonStream *json, int64_t number)
{
    if (number < 0)
        put(json, "-");
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

static void break_line(JsonStream *json)
{
    put(json, "\n");
    for (int i = 0; i < json->depth; i++)
        put(json, " ");
}

static void begin_member(JsonStream *json, const char *key)
{
    if (json->needs_comma && json->flat_from)
        put(json, ", ");
    else if (json->needs_comma)
        put(json, ",");
    if (!json->flat_from && json->depth > 0)
        break_line(json);
    if (key) {
        put_string(json, key);
        put(json, ": ");
    }
    json->needs_comma = true;
}

void json_stream_open(JsonStream *json, const char *key, char bracket)
{
    begin_member(json, key);
    put_bytes(json, &bracket, 1);
    json->depth++;
    json->needs_comma = false;
}

void json_stream_open_flat(JsonStream *json, const char *key, char bracket)
{
    json_stream_open(json, key, bracket);
    if (!json->flat_from)
        json->flat_from = json->depth;
}

void json_stream_close(JsonStream *json, char bracket)
{
    json->depth--;
    if (!json->flat_from && json->needs_comma)
        break_line(json);
    if (json->depth < json->flat_from)
        json->flat_from = 0;
    put_bytes(json, &bracket, 1);
    json->needs_comma = true;
    if (json->depth == 0) {
        put(json, "\n");
        flush(json);
    }
}

void json_stream_string(JsonStream *json, const char *key, const char *value)
{
    begin_member(json, key);
    if (value)
        put_string(json, value);
    else
        put(json, "null");
}

void json_stream_integer(JsonStream *json, const char *key, int64_t value)
{
    begin_member(json, key);
    put_digits(json, put_sign(json, value), 1);
}

void json_stream_boolean(JsonStream *json, const char *key, bool value)
{
    begin_member(json, key);
    put(json, value ? "true" : "false");
}

void json_stream_seconds(JsonStream *json, const char *key, int64_t us)
{
    begin_member(json, key);
    uint64_t size = put_sign(json, us);
    put_digits(json, size / G_USEC_PER_SEC, 1);
    put(json, ".");
    put_digits(json, size % G_USEC_PER_SEC, 6);
}

void json_stream_real(JsonStream *json, const char *key, double value)
{
    json_stream_value(json, key, json_real(value));
}

void json_stream_value(JsonStream *json, const char *key, json_t *value)
{
    begin_member(json, key);
    put_value(json, value);
}
