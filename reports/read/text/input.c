#include "reports/read/text/input.h"

#include "proto/util/error.h"
#include "proto/util/file.h"
#include "proto/util/utf16.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { BLOCK_BYTES = 128 << 10 };

struct Input {
    gzFile file;
    GString *block;
    bool peeked;
    const char *encoding; /* NULL unless the file is UTF-16. */
    GString *undecoded;   /* The start of a character that the next block completes. */
    const char *damage;
};

static void read_block(Input *input)
{
    g_string_set_size(input->block, BLOCK_BYTES);
    int bytes = input->damage ? 0 : gzread(input->file, input->block->str, BLOCK_BYTES);
    g_string_set_size(input->block, MAX(bytes, 0));

    int code = Z_OK;
    gzerror(input->file, &code);
    if (code == Z_OK || input->damage)
        return;
    if (code == Z_ERRNO)
        input->damage = g_strerror(errno);
    else
        input->damage =
            code == Z_BUF_ERROR ? "the gzip data is cut off" : "the gzip data is damaged";
}

static void decode_block(Input *input)
{
    if (!input->encoding)
        return;
    GString *raw = g_string_append_len(input->undecoded, input->block->str, input->block->len);
    gsize used = 0, bytes = 0;
    g_autofree char *text =
        g_convert(raw->str, raw->len, "UTF-8", input->encoding, &used, &bytes, NULL);
    if (!text) {
        input->damage = "its UTF-16 text is damaged";
        text = g_convert(raw->str, used, "UTF-8", input->encoding, NULL, &bytes, NULL);
        used = raw->len;
    }
    g_string_append_len(g_string_truncate(input->block, 0), text ? text : "", bytes);
    g_string_erase(raw, 0, used);
}

/* The program that unpacks a file which starts like this, or NULL. */
static const char *find_unpacker(const GString *block)
{
    static const struct {
        const char *magic, *program;
    } archives[] = {
        {"\3757zXZ", "xzcat"},
        {"BZh91AY", "bzcat"},
        {"\x28\xb5\x2f\xfd", "zstdcat"},
        {"PK\3\4", "unzip"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(archives); i++)
        if (g_str_has_prefix(block->str, archives[i].magic))
            return archives[i].program;
    enum { TAR_MAGIC_AT = 257 };
    bool is_tar = block->len > 512 && memcmp(block->str + TAR_MAGIC_AT, "ustar", 5) == 0;
    return is_tar ? "tar" : NULL;
}

Input *input_open(const char *path, GError **error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : file_open(path, error);
    if (fd < 0 && !is_stdin)
        return NULL;
    gzFile file = gzdopen(fd, "rb");
    if (!file) {
        fail_errno(error, "cannot read %s", path);
        return NULL;
    }
    g_autoptr(Input) input = g_new0(Input, 1);
    input->file = file;
    input->block = g_string_new(NULL);
    input->undecoded = g_string_new(NULL);
    read_block(input);
    if (input->damage && input->block->len == 0) {
        fail(error, "cannot read %s: %s", path, input->damage);
        return NULL;
    }
    const char *unpacker = find_unpacker(input->block);
    if (unpacker) {
        fail(error, "%s is an archive; unpack it with %s first", path, unpacker);
        return NULL;
    }
    input->encoding = utf16_encoding(input->block->str, input->block->len);
    decode_block(input);
    if (g_str_has_prefix(input->block->str, "\xef\xbb\xbf"))
        g_string_erase(input->block, 0, 3);
    input->peeked = true;
    return g_steal_pointer(&input);
}

void input_free(Input *input)
{
    gzclose(input->file);
    g_string_free(input->block, TRUE);
    g_string_free(input->undecoded, TRUE);
    g_free(input);
}

const GString *input_peek(Input *input)
{
    if (!input->peeked) {
        read_block(input);
        decode_block(input);
        input->peeked = true;
    }
    return input->block->len > 0 ? input->block : NULL;
}

const GString *input_next(Input *input)
{
    const GString *block = input_peek(input);
    input->peeked = false;
    return block;
}

const char *input_damage(const Input *input)
{
    return input->damage;
}
