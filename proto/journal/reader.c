#include "proto/journal/journal.h"

#include "proto/journal/frame.h"
#include "proto/message.h"
#include "proto/util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

struct JournalReader {
    int fd;
    GByteArray *records; /* The current frame, unpacked. */
    uint64_t frame;      /* The offset of the frame in hand, or zero. */
    uint64_t next_frame;
    size_t position;
};

static int open_journal(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, JOURNAL_FILE_NAME, NULL);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool journal_exists(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, JOURNAL_FILE_NAME, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

bool journal_is_live(const char *folder)
{
    int fd = open_journal(folder);
    if (fd < 0)
        return false;
    struct flock lock = {.l_type = F_RDLCK};
    bool live = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return live;
}

JournalReader *journal_reader_open(const char *folder, GError **error)
{
    int fd = open_journal(folder);
    if (fd < 0) {
        if (errno == ENOTDIR || (errno == ENOENT && g_file_test(folder, G_FILE_TEST_EXISTS)))
            fail(error, "%s is not a run folder: it has no journal", folder);
        else
            fail_errno(error, "cannot open the run %s", folder);
        return NULL;
    }
    g_autoptr(JournalReader) reader = g_new(JournalReader, 1);
    *reader =
        (JournalReader){.fd = fd, .records = g_byte_array_new(), .next_frame = FRAME_FIRST_OFFSET};
    if (frame_read_file_header(fd, error) == FRAME_DAMAGED) {
        g_prefix_error(error, "%s: ", folder);
        return NULL;
    }
    return g_steal_pointer(&reader);
}

void journal_reader_free(JournalReader *reader)
{
    if (!reader)
        return;
    close(reader->fd);
    g_byte_array_unref(reader->records);
    g_free(reader);
}

static bool enter_frame(JournalReader *reader, uint64_t offset, GError **error)
{
    reader->position = 0;
    reader->frame = reader->next_frame = offset;
    if (frame_read(reader->fd, &reader->next_frame, reader->records, error) == FRAME_WHOLE)
        return true;
    g_byte_array_set_size(reader->records, 0);
    reader->frame = 0;
    return false;
}

Tf__Record *journal_reader_next(JournalReader *reader, JournalPlace *place, GError **error)
{
    while (reader->position >= reader->records->len)
        if (!enter_frame(reader, reader->next_frame, error))
            return NULL;
    if (place)
        *place = (JournalPlace){reader->frame, (uint32_t)reader->position};
    Tf__Record *record = message_next_packed(&tf__record__descriptor, reader->records->data,
                                             reader->records->len, &reader->position);
    if (!record)
        fail(error, "the journal is damaged in a record of the frame at byte %" PRIu64,
             reader->frame);
    return record;
}

Tf__Record *journal_reader_at(JournalReader *reader, JournalPlace place, GError **error)
{
    bool entered = place.frame == reader->frame || enter_frame(reader, place.frame, NULL);
    if (!entered || place.position >= reader->records->len) {
        fail(error, "the journal has changed at byte %" PRIu64, place.frame);
        return NULL;
    }
    reader->position = place.position;
    return journal_reader_next(reader, NULL, error);
}
