/* The fold, the merge and every format, on records that need not make sense together. The input
 * is a program of small numbers, because random bytes seldom unpack as records that refer to each
 * other. A journal's own bytes have a target of their own. The seeds are random programs,
 * one for each report. */
#include "reports/reports.h"
#include "reports/write/easybuild/easyblock.h"
#include "reports/write/formats.h"
#include "reports/write/table/table.h"

#include <glib/gstdio.h>

typedef struct {
    const uint8_t *at, *end;
} Input;

static uint8_t next_byte(Input *input)
{
    return input->at < input->end ? *input->at++ : 0;
}

/* Mostly small, so that indices meet; now and then extreme. */
static uint64_t next_number(Input *input)
{
    static const uint64_t extremes[] = {UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN, INT32_MAX,
                                        1000};
    uint8_t byte = next_byte(input);
    return byte < 240 ? byte % (byte < 200 ? 3 : 11) : extremes[byte % G_N_ELEMENTS(extremes)];
}

static char *next_text(Input *input)
{
    static const char *const texts[] = {"",        "a",      "b",    "a::b[c]",    "a:::b",
                                        "*",       "(load)", "cuda", "SIGSEGV\nx", "\033[1m\xff<&",
                                        "run_test"};
    return g_strdup(texts[next_byte(input) % G_N_ELEMENTS(texts)]);
}

static void *next_message(Input *input, const ProtobufCMessageDescriptor *descriptor);

/* Fills one value in, and returns its size. */
static size_t next_value(Input *input, const ProtobufCFieldDescriptor *field, void *place)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        *(void **)place = next_message(input, field->descriptor);
        return sizeof(void *);
    case PROTOBUF_C_TYPE_STRING:
        *(char **)place = next_text(input);
        return sizeof(char *);
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)place = (ProtobufCBinaryData){1, (uint8_t *)next_text(input)};
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        *(uint64_t *)place = next_number(input);
        return sizeof(uint64_t);
    default:
        *(uint32_t *)place = (uint32_t)next_number(input);
        return sizeof(uint32_t);
    }
}

static void *next_message(Input *input, const ProtobufCMessageDescriptor *descriptor)
{
    enum { MOST_ITEMS = 3 };
    char *message = message_new(descriptor);
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        void *place = message + field->offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            size_t count = next_byte(input) % (MOST_ITEMS + 1);
            char *item = *(char **)place = g_malloc(MOST_ITEMS * sizeof(ProtobufCBinaryData));
            *(size_t *)(void *)(message + field->quantifier_offset) = count;
            while (count-- > 0)
                item += next_value(input, field, item);
        } else if (field->type != PROTOBUF_C_TYPE_MESSAGE || next_byte(input) % 2) {
            next_value(input, field, place);
        }
    }
    return message;
}

static Tf__Record *next_record(Input *input, const ProtobufCFieldDescriptor *kind)
{
    Tf__Record *record = message_new(&tf__record__descriptor);
    record->kind_case = kind->id;
    record->plan = next_message(input, kind->descriptor); /* Any member of the union. */
    return record;
}

static void write_journal(Input *input, const char *folder, const char *parent)
{
    g_autoptr(JournalWriter) writer = journal_writer_open(folder, JOURNAL_NEW, NULL);
    g_autoptr(Tf__Record) first = next_record(input, &tf__record__descriptor.fields[0]);
    message_set(&first->plan->id, "");
    message_set(&first->plan->parent_id, "");
    message_set(&first->plan->parent_path, parent);
    if (first->plan->settings)
        message_set(&first->plan->settings->baseline, parent);
    journal_writer_add(writer, first);

    /* A journal is read up to the first record that is refused, so those must be rare. */
    g_autoptr(Run) judge = run_new(folder);
    run_apply(judge, first, (JournalPlace){0}, NULL);
    for (uint8_t kind; (kind = next_byte(input)) != 0;) {
        g_autoptr(Tf__Record) record = next_record(
            input, &tf__record__descriptor.fields[kind % tf__record__descriptor.n_fields]);
        if (run_apply(judge, record, (JournalPlace){0}, NULL) || kind == UINT8_MAX)
            journal_writer_add(writer, record);
    }
    journal_writer_flush(writer, NULL);
}

/* One report for each input, since writing them all takes several times as long as the fold. */
static void check_and_write(const Run *run, uint8_t choice, const Sink *sink)
{
    uint64_t sum = 0;
    for (int i = 0; i < OUTCOME_COUNT; i++)
        sum += run->totals.of[i];
    g_assert(sum == run->totals.tests && run->totals.failing <= sum);
    g_assert(run->judgement.verdict == VERDICT_INCOMPLETE || (run->complete && !run->damage));

    static const char *const names[] = {"table", "easybuild4", "easybuild5", "json",
                                        "junit", "markdown",   "html",       "trace"};
    size_t index = choice % (G_N_ELEMENTS(names) + 1);
    if (index < G_N_ELEMENTS(names)) {
        format_find(names[index], NULL)->write(run, sink);
        return;
    }
    status_write(run, sink);
    easyblock_write(run, sink);
    for (uint32_t i = 0; i < run->n_suites; i++)
        for (uint32_t j = 0; j < run->suites[i].n_tests; j++)
            detail_write(run, &run->suites[i], &run->suites[i].tests[j], sink);
}

static void remove_run(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, JOURNAL_FILE_NAME, NULL);
    g_remove(path);
    g_rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    Input input = {data, data + bytes};
    uint8_t choice = next_byte(&input);
    g_autofree char *first = g_dir_make_tmp("testfan-fuzz-XXXXXX", NULL);
    g_autofree char *rerun = g_build_filename(first, "rerun", NULL);
    write_journal(&input, first, "");
    bool has_rerun = input.at < input.end;
    if (has_rerun)
        write_journal(&input, rerun, first);

    g_autoptr(Run) run = run_load_merged(has_rerun ? rerun : first, NULL);
    Sink sink = {.out = fopen("/dev/null", "we")};
    if (run)
        check_and_write(run, choice, &sink);
    fclose(sink.out);
    remove_run(rerun);
    remove_run(first);
    return 0;
}
