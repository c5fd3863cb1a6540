/* journal.h - the append-only file of records that is the truth about a run.
 *
 * The file is a row of checked, compressed frames (frame.h), each of which holds some records. One
 * process at a time (ownership.h) opens a writer, adds records, and flushes them; readers may
 * follow meanwhile. Functions take the run's folder, not the file. This room does not know what a
 * record means. docs/reference/run-folder.md has the format.
 */
#pragma once

#include "proto/record.pb-c.h"

#include <glib.h>
#include <stdbool.h>

#define JOURNAL_FILE_NAME "journal"
enum { JOURNAL_FORMAT = 1 };

/* Where a record lies, to read it again. */
typedef struct {
    uint64_t frame;    /* Offset in the file; never zero. */
    uint32_t position; /* Offset in the unpacked frame. */
} JournalPlace;

/* Whether the folder has a journal. */
bool journal_exists(const char *folder);

/* Whether a process holds it open for writing. */
bool journal_is_live(const char *folder);

typedef struct JournalReader JournalReader;

/* Fails if there is no journal, or it is of a later format. */
JournalReader *journal_reader_open(const char *folder, GError **error);
void journal_reader_free(JournalReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JournalReader, journal_reader_free)

/* Returns the next record, which the caller frees with message_free; `place` may be NULL. Returns
 * NULL at the end, which a torn tail also is, and NULL with an error at damage. */
Tf__Record *journal_reader_next(JournalReader *reader, JournalPlace *place, GError **error);

/* Reads one record again. Reading goes on from there. */
Tf__Record *journal_reader_at(JournalReader *reader, JournalPlace place, GError **error);

typedef struct JournalWriter JournalWriter;

typedef enum {
    JOURNAL_NEW,       /* An existing run is an error. A journal that has no record is not a run. */
    JOURNAL_RESUME,    /* An existing run goes on, unless a writer holds its lock. */
    JOURNAL_TAKE_OVER, /* It goes on in any case: that writer is known to be dead or frozen. */
} JournalMode;

/* Opens the journal for appending, making the folder and the file if need be, and locks it until
 * it is freed or the process dies. No earlier writer can reach it afterwards. A torn tail is cut
 * off, and so is damage, after the file was copied to journal.damaged.*. */
JournalWriter *journal_writer_open(const char *folder, JournalMode mode, GError **error);

/* The path of that copy, or NULL if there was no damage. */
const char *journal_writer_damaged_copy(const JournalWriter *writer);

/* Whether nothing has been flushed to it, now or earlier. */
bool journal_writer_is_empty(const JournalWriter *writer);

/* Keeps the record in memory until the next flush. It never waits for the disk: this and the next
 * two functions may each run on a thread of their own. */
void journal_writer_add(JournalWriter *writer, const Tf__Record *record);

/* Returns how many bytes were added since a flush last began. */
size_t journal_writer_backlog(JournalWriter *writer);

/* Hands what was added to the kernel. After a failure it can be tried again. */
bool journal_writer_flush(JournalWriter *writer, GError **error);

/* Waits until what was flushed is on disk. Fails if a later writer has the journal. */
bool journal_writer_sync(JournalWriter *writer, GError **error);

/* Does not flush. An empty journal is removed, and so are the folders that were made for it. */
void journal_writer_free(JournalWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JournalWriter, journal_writer_free)
