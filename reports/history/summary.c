/* The file is a GVariant and then its CRC. A new layout needs a new VERSION. */
#include "reports/history/summary.h"

#include "proto/util/error.h"
#include "proto/util/text.h"
#include "reports/causes/causes.h"
#include "reports/failure/signature.h"
#include "reports/reports.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#define CONTENT_TYPE "(yxbauasa(sssbb))"
#define FILE_TYPE "(utu" CONTENT_TYPE ")" /* The version, and the journal's size and CRC. */
enum { VERSION = 2, MESSAGE_BYTES = 240, TOTALS_COUNTS = sizeof(Totals) / sizeof(uint32_t) };

static void add_test(GVariantBuilder *tests, const RunSuite *suite, const RunTest *test)
{
    g_autofree char *headline = signature_headline(causes_last_failure(test));
    g_autofree char *message = text_cap(headline, MESSAGE_BYTES);
    g_autofree char *suite_name = g_utf8_make_valid(suite->name, -1);
    g_autofree char *name = g_utf8_make_valid(test->name, -1);
    g_variant_builder_add(tests, "(sssbb)", suite_name, name, message, test->fails,
                          test->known != NULL);
}

static GVariant *pack(const Run *run)
{
    GVariantBuilder suites, tests;
    g_variant_builder_init(&suites, G_VARIANT_TYPE("as"));
    g_variant_builder_init(&tests, G_VARIANT_TYPE("a(sssbb)"));
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        uint32_t named_failures = 0;
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_tests; test++) {
            named_failures += test->fails;
            if (test->fails || test->flaky)
                add_test(&tests, suite, test);
        }
        if (suite->state == SUITE_COUNTED && suite->spec->n_only == 0 && suite->unsampled == 0 &&
            named_failures == suite->totals.failing)
            g_variant_builder_add_value(
                &suites, g_variant_new_take_string(g_utf8_make_valid(suite->name, -1)));
    }
    GVariant *totals = g_variant_new_fixed_array(G_VARIANT_TYPE_UINT32, &run->totals, TOTALS_COUNTS,
                                                 sizeof(uint32_t));
    return g_variant_new("(yxb@auasa(sssbb))", run->judgement.verdict, run->elapsed_us,
                         run->damage != NULL, totals, &suites, &tests);
}

/* Takes `packed` over. */
static Summary *unpack(GVariant *packed)
{
    Summary *summary = g_new0(Summary, 1);
    summary->packed = packed;
    summary->tests = g_array_new(false, false, sizeof(SummaryTest));
    summary->whole_suites = g_hash_table_new(g_str_hash, g_str_equal);

    guchar verdict;
    gboolean damaged, fails, known;
    g_autoptr(GVariant) totals = NULL;
    g_autoptr(GVariantIter) suites = NULL;
    g_autoptr(GVariantIter) tests = NULL;
    g_variant_get(packed, "(yxb@auasa(sssbb))", &verdict, &summary->elapsed_us, &damaged, &totals,
                  &suites, &tests);
    summary->verdict = MIN(verdict, VERDICT_INCOMPLETE);
    summary->damaged = damaged;
    if (g_variant_get_size(totals) == sizeof summary->totals)
        g_variant_store(totals, &summary->totals);
    for (char *name; g_variant_iter_next(suites, "&s", &name);)
        g_hash_table_add(summary->whole_suites, name);
    for (SummaryTest test; g_variant_iter_next(tests, "(&s&s&sbb)", &test.suite, &test.name,
                                               &test.message, &fails, &known);) {
        test.fails = fails;
        test.known = known;
        g_array_append_val(summary->tests, test);
    }
    return summary;
}

void summary_free(Summary *summary)
{
    g_array_unref(summary->tests);
    g_hash_table_unref(summary->whole_suites);
    g_variant_unref(summary->packed);
    g_free(summary);
}

static bool checksum_file(const char *path, uint64_t *bytes, uint32_t *crc, GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_errno(error, "cannot read %s", path);
    uint8_t block[1 << 15];
    *bytes = *crc = 0;
    while (!feof(file) && !ferror(file)) {
        size_t got = fread(block, 1, sizeof block, file);
        *crc = (uint32_t)crc32(*crc, block, (uInt)got);
        *bytes += got;
    }
    bool ok = !ferror(file) || fail_errno(error, "cannot read %s", path);
    fclose(file);
    return ok;
}

bool summary_write(const Run *run, GError **error)
{
    g_autofree char *journal = g_build_filename(run->folder, JOURNAL_FILE_NAME, NULL);
    uint64_t journal_bytes = 0;
    uint32_t journal_crc = 0;
    if (!checksum_file(journal, &journal_bytes, &journal_crc, error))
        return false;

    g_autoptr(GVariant) file = g_variant_ref_sink(
        g_variant_new("(utu@" CONTENT_TYPE ")", VERSION, journal_bytes, journal_crc, pack(run)));
    size_t bytes = g_variant_get_size(file);
    g_autofree char *data = g_malloc(bytes + sizeof(uint32_t));
    g_variant_store(file, data);
    uint32_t crc = (uint32_t)crc32(0, (Bytef *)data, (uInt)bytes);
    memcpy(data + bytes, &crc, sizeof crc);
    g_autofree char *path = g_build_filename(run->folder, SUMMARY_FILE_NAME, NULL);
    return g_file_set_contents(path, data, (gssize)(bytes + sizeof crc), error);
}

/* The journal is read through only if it was touched after the summary, as by a copy. */
static bool describes_journal(const char *folder, const char *path, uint64_t bytes, uint32_t crc)
{
    g_autofree char *journal = g_build_filename(folder, JOURNAL_FILE_NAME, NULL);
    struct stat theirs, ours;
    if (stat(journal, &theirs) != 0 || stat(path, &ours) != 0 || (uint64_t)theirs.st_size != bytes)
        return false;
    if (theirs.st_mtim.tv_sec != ours.st_mtim.tv_sec
            ? theirs.st_mtim.tv_sec < ours.st_mtim.tv_sec
            : theirs.st_mtim.tv_nsec < ours.st_mtim.tv_nsec)
        return true;
    uint32_t actual = 0;
    return checksum_file(journal, &bytes, &actual, NULL) && actual == crc;
}

static GVariant *read_file(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, SUMMARY_FILE_NAME, NULL);
    char *data;
    size_t bytes;
    uint32_t crc, version, journal_crc;
    if (!g_file_get_contents(path, &data, &bytes, NULL))
        return NULL;
    size_t body = bytes - MIN(bytes, sizeof crc);
    g_autoptr(GVariant) file = g_variant_ref_sink(
        g_variant_new_from_data(G_VARIANT_TYPE(FILE_TYPE), data, body, false, g_free, data));
    crc = (uint32_t)crc32(0, (Bytef *)data, (uInt)body);
    if (body == 0 || memcmp(data + body, &crc, sizeof crc) != 0)
        return NULL;

    uint64_t journal_bytes;
    g_autoptr(GVariant) content = NULL;
    g_variant_get(file, "(utu@" CONTENT_TYPE ")", &version, &journal_bytes, &journal_crc, &content);
    bool good = version == VERSION && describes_journal(folder, path, journal_bytes, journal_crc);
    return good ? g_steal_pointer(&content) : NULL;
}

Summary *summary_load(const char *folder, GError **error)
{
    GVariant *packed = read_file(folder);
    if (packed)
        return unpack(packed);
    g_autoptr(Run) run = run_load(folder, error);
    return run ? unpack(g_variant_ref_sink(pack(run))) : NULL;
}
