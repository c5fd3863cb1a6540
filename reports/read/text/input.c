#include "reports/read/text/input.h"

#include "proto/util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { BLOCK_BYTES = 128 << 10 };

typedef enum { ENCODING_BYTES, ENCODING_UTF16_LE, ENCODING_UTF16_BE } Encoding;

struct Input {
    gzFile file;
    GString *block;
    bool peeked;
    Encoding encoding;
    gunichar high_surrogate;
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

/* Unlike iconv, this carries on past a stray surrogate. Blocks have an even length. */
static void convert_block(Input *input)
{
    if (input->encoding == ENCODING_BYTES)
        return;
    g_autoptr(GString) raw = input->block;
    input->block = g_string_sized_new(raw->len);
    const guchar *bytes = (const guchar *)raw->str;
    size_t high = input->encoding == ENCODING_UTF16_LE;
    for (size_t i = 0; i + 1 < raw->len; i += 2) {
        gunichar unit = (gunichar)bytes[i + high] << 8 | bytes[i + 1 - high];
        gunichar before = input->high_surrogate;
        input->high_surrogate = (unit & 0xfc00) == 0xd800 ? unit : 0;
        if ((unit & 0xfc00) == 0xdc00)
            unit = before ? 0x10000 + ((before & 0x3ff) << 10) + (unit & 0x3ff) : 0xfffd;
        if (!input->high_surrogate)
            g_string_append_unichar(input->block, unit);
    }
}

static bool begins(const GString *block, const char *magic)
{
    return strncmp(block->str, magic, strlen(magic)) == 0;
}

static Encoding detect_encoding(const GString *block)
{
    const char *s = block->str;
    bool long_enough = block->len >= 6;
    if (begins(block, "\xff\xfe") || (long_enough && s[0] && !s[1] && s[2] && !s[3] && !s[5]))
        return ENCODING_UTF16_LE;
    if (begins(block, "\xfe\xff") || (long_enough && !s[0] && s[1] && !s[2] && s[3] && !s[4]))
        return ENCODING_UTF16_BE;
    return ENCODING_BYTES;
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
        if (begins(block, archives[i].magic))
            return archives[i].program;
    enum { TAR_MAGIC_AT = 257 };
    bool is_tar = block->len > 512 && memcmp(block->str + TAR_MAGIC_AT, "ustar", 5) == 0;
    return is_tar ? "tar" : NULL;
}

Input *input_open(const char *path, GError **error)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    gzFile file = fd < 0 ? NULL : gzdopen(fd, "rb");
    if (!file) {
        fail_errno(error, "cannot read %s", path);
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    g_autoptr(Input) input = g_new0(Input, 1);
    input->file = file;
    input->block = g_string_new(NULL);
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
    input->encoding = detect_encoding(input->block);
    convert_block(input);
    if (begins(input->block, "\xef\xbb\xbf"))
        g_string_erase(input->block, 0, 3);
    input->peeked = true;
    return g_steal_pointer(&input);
}

void input_free(Input *input)
{
    gzclose(input->file);
    g_string_free(input->block, TRUE);
    g_free(input);
}

const GString *input_peek(Input *input)
{
    if (!input->peeked) {
        read_block(input);
        convert_block(input);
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
