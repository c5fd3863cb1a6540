#include "reports/write/output/json_stream.h"

#include <glib.h>
#include <inttypes.h>

/* ASCII alone cannot steer a terminal. */
enum { DUMP_FLAGS = JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9) };

static bool needs_escapes(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!g_ascii_isprint(*at) || *at == '"' || *at == '\\')
            return true;
    return false;
}

static void put_string(FILE *out, const char *text)
{
    /* Nearly every string is plain, and then Jansson's two allocations would be most of the cost.
     */
    if (!needs_escapes(text)) {
        putc('"', out);
        fputs(text, out);
        putc('"', out);
        return;
    }
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_t *string = json_string(valid);
    json_dumpf(string, out, DUMP_FLAGS);
    json_decref(string);
}

static void break_line(const JsonStream *json)
{
    fprintf(json->out, "\n%*s", json->depth, "");
}

static void begin_member(JsonStream *json, const char *key)
{
    if (json->needs_comma)
        fputs(json->flat_from ? ", " : ",", json->out);
    if (!json->flat_from && json->depth > 0)
        break_line(json);
    if (key) {
        put_string(json->out, key);
        fputs(": ", json->out);
    }
    json->needs_comma = true;
}

void json_stream_open(JsonStream *json, const char *key, char bracket)
{
    begin_member(json, key);
    putc(bracket, json->out);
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
    putc(bracket, json->out);
    json->needs_comma = true;
    if (json->depth == 0)
        putc('\n', json->out);
}

void json_stream_string(JsonStream *json, const char *key, const char *value)
{
    begin_member(json, key);
    if (value)
        put_string(json->out, value);
    else
        fputs("null", json->out);
}

void json_stream_integer(JsonStream *json, const char *key, int64_t value)
{
    begin_member(json, key);
    fprintf(json->out, "%" PRId64, value);
}

void json_stream_boolean(JsonStream *json, const char *key, bool value)
{
    begin_member(json, key);
    fputs(value ? "true" : "false", json->out);
}

void json_stream_seconds(JsonStream *json, const char *key, int64_t us)
{
    begin_member(json, key);
    fprintf(json->out, "%" PRId64 ".%06" PRId64, us / G_USEC_PER_SEC, us % G_USEC_PER_SEC);
}

void json_stream_real(JsonStream *json, const char *key, double value)
{
    json_stream_value(json, key, json_real(value));
}

void json_stream_value(JsonStream *json, const char *key, json_t *value)
{
    begin_member(json, key);
    json_dumpf(value ? value : json_null(), json->out, DUMP_FLAGS);
    json_decref(value);
}
