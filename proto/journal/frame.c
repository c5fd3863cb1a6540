#include "proto/journal/frame.h"

#include "proto/journal/journal.h"
#include "proto/util/error.h"
#include "proto/util/limits.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define MAGIC "testfan\n"

/* Both kinds of header are three little-endian words and their CRC. That CRC is what tells a
 * damaged length, which may point past the end of the file, from a write that was cut short. */
typedef struct {
    uint32_t words[3];
    uint32_t crc;
} Header;

enum { STORED_BYTES, PLAIN_BYTES, STORED_CRC }; /* The words of a frame's header. */
enum { FORMAT = 2 };                            /* The word after the magic. */
enum { MAX_FRAME_BYTES = 2 * LIMIT_RECORD_BYTES };

static uint32_t checksum(const void *bytes, size_t length)
{
    return GUINT32_TO_LE((uint32_t)crc32(0, bytes, (uInt)length));
}

static bool is_intact(const Header *header)
{
    return header->crc == checksum(header->words, sizeof header->words);
}

static void append_header(GByteArray *out, Header header)
{
    header.crc = checksum(header.words, sizeof header.words);
    g_byte_array_append(out, (const uint8_t *)&header, sizeof header);
}

void frame_append_file_header(GByteArray *out)
{
    Header header = {.words[FORMAT] = GUINT32_TO_LE(JOURNAL_FORMAT)};
    memcpy(header.words, MAGIC, sizeof MAGIC - 1);
    append_header(out, header);
}

void frame_append(GByteArray *out, const GByteArray *records)
{
    uLongf bytes = compressBound(records->len);
    g_autofree uint8_t *stored = g_malloc(bytes);
    if (compress2(stored, &bytes, records->data, records->len, Z_BEST_SPEED) != Z_OK)
        g_error("out of memory");
    append_header(out, (Header){.words = {[STORED_BYTES] = GUINT32_TO_LE(bytes),
                                          [PLAIN_BYTES] = GUINT32_TO_LE(records->len),
                                          [STORED_CRC] = checksum(stored, bytes)}});
    g_byte_array_append(out, stored, (guint)bytes);
}

static FrameState read_exactly(int fd, uint64_t offset, void *buffer, size_t bytes, GError **error)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(fd, (char *)buffer + done, bytes - done, (off_t)(offset + done));
        if (got == 0)
            return FRAME_END;
        if (got < 0 && errno != EINTR) {
            fail_errno(error, "the journal cannot be read at byte %" PRIu64, offset + done);
            return FRAME_DAMAGED;
        }
        done += (size_t)MAX(got, 0);
    }
    return FRAME_WHOLE;
}

/* After a power cut, a file may have its new length but only zeros for its new bytes. */
static bool only_zeros_from(int fd, uint64_t offset)
{
    static const char zeros[4096];
    char block[sizeof zeros];
    ssize_t got;
    for (; (got = pread(fd, block, sizeof block, (off_t)offset)) > 0; offset += (uint64_t)got)
        if (memcmp(block, zeros, (size_t)got) != 0)
            return false;
    return got == 0;
}

FrameState frame_read_file_header(int fd, GError **error)
{
    Header header = {0};
    memcpy(header.words, MAGIC, sizeof MAGIC - 1); /* A short file overwrites only what it has. */
    FrameState state = read_exactly(fd, 0, &header, sizeof header, error);
    if (state == FRAME_DAMAGED)
        return state;

    uint32_t format = GUINT32_FROM_LE(header.words[FORMAT]);
    if (memcmp(header.words, MAGIC, sizeof MAGIC - 1) != 0)
        fail(error, "the journal is damaged at its start, or is not testfan's");
    else if (state == FRAME_WHOLE && !is_intact(&header))
        fail(error, "the journal is damaged in its header");
    else if (state == FRAME_WHOLE && format != JOURNAL_FORMAT)
        fail(error, "the journal is of format %" PRIu32 ", which needs a later testfan", format);
    else
        return state;
    return FRAME_DAMAGED;
}

static FrameState damaged(uint64_t offset, GError **error)
{
    fail(error, "the journal is damaged in the frame at byte %" PRIu64, offset);
    return FRAME_DAMAGED;
}

FrameState frame_read(int fd, uint64_t *offset, GByteArray *records, GError **error)
{
    Header header;
    FrameState state = read_exactly(fd, *offset, &header, sizeof header, error);
    if (state != FRAME_WHOLE)
        return state;
    if (!is_intact(&header))
        return only_zeros_from(fd, *offset) ? FRAME_END : damaged(*offset, error);

    uint32_t stored_bytes = GUINT32_FROM_LE(header.words[STORED_BYTES]);
    uLongf plain_bytes = GUINT32_FROM_LE(header.words[PLAIN_BYTES]);
    if (stored_bytes > MAX_FRAME_BYTES || plain_bytes > MAX_FRAME_BYTES)
        return damaged(*offset, error);

    g_autofree uint8_t *stored = g_malloc(stored_bytes);
    state = read_exactly(fd, *offset + sizeof header, stored, stored_bytes, error);
    if (state != FRAME_WHOLE)
        return state;
    if (checksum(stored, stored_bytes) != header.words[STORED_CRC])
        return damaged(*offset, error);

    g_byte_array_set_size(records, (guint)plain_bytes);
    if (uncompress(records->data, &plain_bytes, stored, stored_bytes) != Z_OK ||
        plain_bytes != records->len)
        return damaged(*offset, error);
    *offset += sizeof header + stored_bytes;
    return FRAME_WHOLE;
}
