#include "reports/write/html/page.h"

#include "proto/util/embedded.h"
#include "proto/util/text.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Every run writes the page, so speed counts for more than size. */
enum { DEFLATE_LEVEL = 2, CHUNK_BYTES = 1 << 15 };

extern const EmbeddedFile html_files[];

static const char *file_text(const char *name)
{
    const EmbeddedFile *file = html_files;
    while (strcmp(file->name, name) != 0)
        file++;
    return file->text;
}

static char *join_scripts(const char *const *scripts)
{
    GString *text = g_string_new(NULL);
    for (; *scripts; scripts++)
        g_string_append(text, file_text(*scripts));
    return g_string_free(text, false);
}

static char *policy_hash(const char *text)
{
    uint8_t digest[32];
    size_t bytes = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &bytes);
    return g_base64_encode(digest, bytes);
}

/* Only a "<" could end the element, and in JSON that can only stand inside a string. */
static void write_json(FILE *out, const char *json)
{
    fputs("<script type=\"application/json\" id=\"page\">", out);
    for (const char *sign; (sign = strchr(json, '<')); json = sign + 1) {
        fwrite(json, 1, (size_t)(sign - json), out);
        fputs("\\u003c", out);
    }
    fprintf(out, "%s</script>\n", json);
}

void html_page_open(FILE *out, const char *title, const char *json, const char *const *scripts)
{
    g_autofree char *line = text_one_line(title);
    g_autofree char *escaped = g_markup_escape_text(line, -1);
    g_autofree char *script = join_scripts(scripts);
    g_autofree char *script_hash = policy_hash(script);
    g_autofree char *style_hash = policy_hash(file_text("page.css"));
    fprintf(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "base-uri 'none'; form-action 'none'; script-src 'sha256-%s'; style-src 'sha256-%s'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>%s</title>\n<style>%s</style>\n</head>\n<body>\n"
        "<noscript><p>%s. The rest of this page needs JavaScript.</p></noscript>\n",
        script_hash, style_hash, escaped, file_text("page.css"), escaped);
    write_json(out, json);
}

void html_page_close(FILE *out, const char *const *scripts)
{
    g_autofree char *script = join_scripts(scripts);
    fprintf(out, "<script>%s</script>\n</body>\n</html>\n", script);
}

struct HtmlBlock {
    FILE *out;
    GString *pending;
    z_stream zlib;
    int base64_state, base64_rest;
};

HtmlBlock *html_block_open(FILE *out, const char *id)
{
    HtmlBlock *block = g_new0(HtmlBlock, 1);
    block->out = out;
    block->pending = g_string_sized_new(CHUNK_BYTES);
    if (deflateInit(&block->zlib, DEFLATE_LEVEL) != Z_OK)
        g_error("out of memory");
    fprintf(out, "<script type=\"application/octet-stream\" id=\"%s\">", id);
    return block;
}

static void drain(HtmlBlock *block, int flush)
{
    uint8_t packed[CHUNK_BYTES];
    char encoded[CHUNK_BYTES * 2];
    block->zlib.next_in = (Bytef *)block->pending->str;
    block->zlib.avail_in = (uInt)block->pending->len;
    do {
        block->zlib.next_out = packed;
        block->zlib.avail_out = sizeof packed;
        deflate(&block->zlib, flush);
        size_t bytes = g_base64_encode_step(packed, sizeof packed - block->zlib.avail_out, false,
                                            encoded, &block->base64_state, &block->base64_rest);
        fwrite(encoded, 1, bytes, block->out);
    } while (block->zlib.avail_out == 0);
    g_string_truncate(block->pending, 0);
}

void html_block_add(HtmlBlock *block, const char *line, size_t bytes)
{
    g_string_append_c(g_string_append_len(block->pending, line, (gssize)bytes), '\n');
    if (block->pending->len >= CHUNK_BYTES)
        drain(block, Z_NO_FLUSH);
}

void html_block_add_json(HtmlBlock *block, json_t *value)
{
    g_autofree char *line = json_dumps(value, JSON_COMPACT);
    html_block_add(block, line, strlen(line));
    json_decref(value);
}

size_t html_block_text_bytes(const HtmlBlock *block)
{
    return block->zlib.total_in;
}

size_t html_block_page_bytes(const HtmlBlock *block)
{
    return block->zlib.total_out / 3 * 4;
}

void html_block_close(HtmlBlock *block)
{
    char rest[8];
    drain(block, Z_FINISH);
    size_t bytes = g_base64_encode_close(false, rest, &block->base64_state, &block->base64_rest);
    fprintf(block->out, "%.*s</script>\n", (int)bytes, rest);
    deflateEnd(&block->zlib);
    g_string_free(block->pending, true);
    g_free(block);
}

json_t *html_text(const char *text, size_t max_bytes)
{
    g_autofree char *printable = text_printable(text ? text : "", -1);
    g_autofree char *capped = text_cap(printable, max_bytes);
    return json_string(capped);
}

char *html_folder_name(const char *folder)
{
    g_autofree char *real = realpath(folder, NULL);
    return g_path_get_basename(real ? real : folder);
}
