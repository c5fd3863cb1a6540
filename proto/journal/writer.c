#include "proto/journal/journal.h"

#include "proto/journal/frame.h"
#include "proto/journal/ownership.h"
#include "proto/message.h"
#include "proto/util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* To show one test's output a report unpacks its whole frame, so frames stay small. */
enum { FRAME_TARGET_BYTES = 256 << 10 };

struct JournalWriter {
    char *folder, *path, *damaged_copy;
    int fd;
    GSList *made_folders; /* Innermost first. */
    bool owned;           /* We hold its lock, and know what is in it. */
    uint64_t end;         /* Of the last whole frame in the file; zero if there is none. */
    GByteArray *frames;   /* Not yet in the file. */
    GMutex mutex;
    size_t added_bytes;
    GQueue added; /* Under the mutex: a GByteArray of records for each frame to come. */
};

static bool keep_damaged_copy(JournalWriter *writer, GError **error)
{
    char *path = writer->damaged_copy = g_strconcat(writer->path, ".damaged.XXXXXX", NULL);
    int copy = g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, 0666);
    bool kept = (copy >= 0 && ownership_copy(writer->fd, copy, UINT64_MAX)) ||
                fail_errno(error, "cannot copy the damaged journal to %s", path);
    if (copy >= 0)
        close(copy);
    return kept;
}

/* Finds the end of the whole frames. */
static bool find_end(JournalWriter *writer, bool resume, GError **error)
{
    FrameState state = frame_read_file_header(writer->fd, error);
    if (state == FRAME_DAMAGED) {
        g_prefix_error(error, "%s: ", writer->folder);
        return false;
    }
    g_autoptr(GByteArray) records = g_byte_array_new();
    for (uint64_t offset = FRAME_FIRST_OFFSET; state == FRAME_WHOLE;) {
        state = frame_read(writer->fd, &offset, records, NULL);
        if (state != FRAME_END && !resume)
            return fail(error, "%s already holds a run; choose another folder, or resume that one",
                        writer->folder);
        if (state == FRAME_WHOLE)
            writer->end = offset;
    }
    if (state == FRAME_DAMAGED && writer->end == 0)
        return fail(error, "%s: the journal is damaged in its plan", writer->folder);
    return state != FRAME_DAMAGED || keep_damaged_copy(writer, error);
}

static GSList *missing_folders(const char *folder)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    if (g_file_test(folder, G_FILE_TEST_EXISTS) || strcmp(parent, folder) == 0)
        return NULL;
    return g_slist_prepend(missing_folders(parent), g_strdup(folder));
}

JournalWriter *journal_writer_open(const char *folder, JournalMode mode, GError **error)
{
    g_autoptr(JournalWriter) writer = g_new(JournalWriter, 1);
    *writer = (JournalWriter){.folder = g_strdup(folder),
                              .path = g_build_filename(folder, JOURNAL_FILE_NAME, NULL),
                              .fd = -1,
                              .made_folders = missing_folders(folder),
                              .frames = g_byte_array_new()};
    g_mutex_init(&writer->mutex);
    if (g_mkdir_with_parents(folder, 0777) == 0)
        writer->fd = open(writer->path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (writer->fd < 0) {
        fail_errno(error, "cannot write to the run folder %s", folder);
        return NULL;
    }
    if (mode != JOURNAL_TAKE_OVER && !ownership_lock(writer->fd, folder, error))
        return NULL;
    if (!find_end(writer, mode != JOURNAL_NEW, error))
        return NULL;
    writer->owned = true;
    return ownership_take(&writer->fd, folder, writer->end, error) ? g_steal_pointer(&writer)
                                                                   : NULL;
}

const char *journal_writer_damaged_copy(const JournalWriter *writer)
{
    return writer->damaged_copy;
}

bool journal_writer_is_empty(const JournalWriter *writer)
{
    return writer->end == 0;
}

void journal_writer_add(JournalWriter *writer, const Tf__Record *record)
{
    g_mutex_lock(&writer->mutex);
    GByteArray *records = g_queue_peek_tail(&writer->added);
    if (!records || records->len >= FRAME_TARGET_BYTES)
        g_queue_push_tail(&writer->added, records = g_byte_array_new());
    writer->added_bytes -= records->len;
    message_append_packed(records, record);
    writer->added_bytes += records->len;
    g_mutex_unlock(&writer->mutex);
}

size_t journal_writer_backlog(JournalWriter *writer)
{
    g_mutex_lock(&writer->mutex);
    size_t bytes = writer->added_bytes;
    g_mutex_unlock(&writer->mutex);
    return bytes;
}

static void make_frames(JournalWriter *writer)
{
    g_mutex_lock(&writer->mutex);
    GQueue added = writer->added;
    g_queue_init(&writer->added);
    writer->added_bytes = 0;
    g_mutex_unlock(&writer->mutex);

    for (GByteArray *records; (records = g_queue_pop_head(&added)); g_byte_array_unref(records)) {
        if (writer->end == 0 && writer->frames->len == 0)
            frame_append_file_header(writer->frames);
        frame_append(writer->frames, records);
    }
}

bool journal_writer_flush(JournalWriter *writer, GError **error)
{
    make_frames(writer);
    const GByteArray *frames = writer->frames;
    for (size_t done = 0; done < frames->len;) {
        ssize_t wrote = pwrite(writer->fd, frames->data + done, frames->len - done,
                               (off_t)(writer->end + done));
        /* What was written is a torn tail, which a later flush writes over with the same bytes. */
        if (wrote < 0 && errno != EINTR)
            return fail_errno(error, "cannot write %s", writer->path);
        done += (size_t)MAX(wrote, 0);
    }
    writer->end += frames->len;
    g_byte_array_set_size(writer->frames, 0);
    return true;
}

bool journal_writer_sync(JournalWriter *writer, GError **error)
{
    if (ownership_is_lost(writer->fd, writer->folder))
        return fail(error, "%s was taken over or replaced by another testfan, so this one stops",
                    writer->folder);
    return fdatasync(writer->fd) == 0 || errno == EINVAL ||
           fail_errno(error, "cannot write %s", writer->path);
}

void journal_writer_free(JournalWriter *writer)
{
    if (!writer)
        return;
    bool unused =
        writer->owned && writer->end == 0 && !ownership_is_lost(writer->fd, writer->folder);
    if (unused)
        unlink(writer->path);
    if (writer->fd >= 0)
        close(writer->fd);
    for (GSList *made = writer->made_folders; made && (unused || writer->fd < 0); made = made->next)
        rmdir(made->data);
    g_slist_free_full(writer->made_folders, g_free);
    while (writer->added.length > 0)
        g_byte_array_unref(g_queue_pop_head(&writer->added));
    g_mutex_clear(&writer->mutex);
    g_byte_array_unref(writer->frames);
    g_free(writer->folder);
    g_free(writer->path);
    g_free(writer->damaged_copy);
    g_free(writer);
}
