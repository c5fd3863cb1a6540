/* Reads the input as a journal. No mutation gets past a CRC, so the input is also put into a frame
 * of a sound journal, as records; the run that results is written in every format. */
#include "proto/journal/frame.h"
#include "reports/reports.h"
#include "reports/write/formats.h"

#include <stdlib.h>
#include <unistd.h>

static char *folder, *path;

static void remove_folder(void)
{
    unlink(path);
    rmdir(folder);
}

static void read_journal(const uint8_t *bytes, size_t length)
{
    FILE *file = fopen(path, "w");
    fwrite(bytes, 1, length, file);
    fclose(file);

    g_autoptr(Run) run = run_load(folder, NULL);
    Sink sink = {.out = fopen("/dev/null", "w")};
    static const char *const formats[] = {"table", "easybuild4", "easybuild5", "json",
                                          "junit", "markdown",   "html",       "trace"};
    for (size_t i = 0; run && i < G_N_ELEMENTS(formats); i++)
        format_find(formats[i], NULL)->write(run, &sink);
    fclose(sink.out);
}

/* The records of a real journal, so that a seed is of use to both ways of reading. */
static GByteArray *records_of(const uint8_t *data, size_t size)
{
    GByteArray *records = g_byte_array_new();
    g_autoptr(JournalReader) reader = journal_reader_open(folder, NULL);
    if (!reader)
        return g_byte_array_append(records, data, (guint)size);
    for (Tf__Record *record; (record = journal_reader_next(reader, NULL, NULL));
         message_free(record))
        message_append_packed(records, record);
    return records;
}

static void start(void)
{
    if (folder)
        return;
    folder = g_dir_make_tmp(NULL, NULL);
    path = g_build_filename(folder, JOURNAL_FILE_NAME, NULL);
    atexit(remove_folder);
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* Now and then, turns a journal into its records. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    start();
    if (seed % 16 != 0 || !g_file_set_contents(path, (const char *)data, (gssize)size, NULL))
        return LLVMFuzzerMutate(data, size, max_size);
    g_autoptr(GByteArray) records = records_of(data, size);
    size = MIN(records->len, max_size);
    for (size_t i = 0; i < size; i++)
        data[i] = records->data[i];
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    start();
    read_journal(data, size);

    g_autoptr(GByteArray) records = g_byte_array_append(g_byte_array_new(), data, (guint)size);
    g_autoptr(GByteArray) journal = g_byte_array_new();
    frame_append_file_header(journal);
    frame_append(journal, records);
    read_journal(journal->data, journal->len);
    return 0;
}
