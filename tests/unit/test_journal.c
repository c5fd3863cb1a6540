#include "reports/model/run.h"
#include "reports/reports.h"

#include <glib/gstdio.h>
#include <stdio.h>
#include <string.h>

enum { TESTS = 5, FRAMES = TESTS + 2 };

/* The journal of a run that passed: the plan, a frame for each test, and the close. */
typedef struct {
    char *folder, *path;
    char *bytes;
    size_t ends[FRAMES]; /* Of each frame. */
} Fixture;

static void add_frame(Fixture *fixture, JournalWriter *writer, int frame, const Tf__Record *record)
{
    GStatBuf status;
    journal_writer_add(writer, record);
    g_assert_true(journal_writer_flush(writer, NULL));
    g_assert_cmpint(g_stat(fixture->path, &status), ==, 0);
    fixture->ends[frame] = (size_t)status.st_size;
}

static void set_up(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
    fixture->folder = g_dir_make_tmp(NULL, NULL);
    fixture->path = g_build_filename(fixture->folder, JOURNAL_FILE_NAME, NULL);
    g_autoptr(JournalWriter) writer = journal_writer_open(fixture->folder, JOURNAL_NEW, NULL);

    g_autoptr(Tf__Plan) plan = message_new(&tf__plan__descriptor);
    plan->settings = message_new(&tf__settings__descriptor);
    MESSAGE_APPEND(plan, suites, suite_new("test_a", "python"));
    journal_writer_add(writer, RECORD(PLAN, plan, plan));
    Tf__TestList list = TF__TEST_LIST__INIT;
    list.names = (char *[TESTS]){"a", "b", "c", "d", "e"};
    list.n_names = TESTS;
    add_frame(fixture, writer, 0, RECORD(TEST_LIST, test_list, &list));

    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.outcome = TF__OUTCOME__PASSED;
    attempt.final = true;
    for (; attempt.test < TESTS; attempt.test++)
        add_frame(fixture, writer, (int)attempt.test + 1, RECORD(ATTEMPT, attempt, &attempt));
    Tf__Close close = TF__CLOSE__INIT;
    close.complete = true;
    add_frame(fixture, writer, FRAMES - 1, RECORD(CLOSE, close, &close));
    g_assert_true(g_file_get_contents(fixture->path, &fixture->bytes, NULL, NULL));
}

static void tear_down(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
    g_unlink(fixture->path);
    g_assert_cmpint(g_rmdir(fixture->folder), ==, 0);
    g_free(fixture->folder);
    g_free(fixture->path);
    g_free(fixture->bytes);
}

static void put(const Fixture *fixture, const char *mode, const char *bytes, size_t length)
{
    FILE *file = fopen(fixture->path, mode);
    g_assert_cmpuint(fwrite(bytes, 1, length, file), ==, length);
    fclose(file);
}

static unsigned whole_frames(const Fixture *fixture, size_t length)
{
    unsigned frames = 0;
    while (frames < FRAMES && fixture->ends[frames] <= length)
        frames++;
    return frames;
}

static void test_cut_at_every_byte(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
    for (size_t length = 0; length <= fixture->ends[FRAMES - 1]; length++) {
        put(fixture, "w", fixture->bytes, length);
        unsigned frames = whole_frames(fixture, length);
        g_autoptr(Run) run = run_load(fixture->folder, NULL);
        g_assert_cmpint(run != NULL, ==, frames > 0);
        if (run) {
            g_assert_null(run->damage);
            g_assert_cmpuint(run->totals.of[TF__OUTCOME__PASSED], ==, MIN(frames - 1, TESTS));
            g_assert_cmpint(run->judgement.verdict, ==,
                            frames < FRAMES ? VERDICT_INCOMPLETE : VERDICT_PASSED);
        }

        /* A writer takes up behind the last whole frame. */
        g_autoptr(JournalWriter) writer =
            journal_writer_open(fixture->folder, JOURNAL_RESUME, NULL);
        GStatBuf status;
        g_assert_cmpint(g_stat(fixture->path, &status), ==, 0);
        g_assert_cmpuint(status.st_size, ==, frames ? fixture->ends[frames - 1] : 0);
    }
}

static void test_damage_at_every_bit(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
    size_t length = fixture->ends[FRAMES - 1];
    for (size_t bit = 0; bit < length * 8; bit++) {
        fixture->bytes[bit / 8] ^= (char)(1 << bit % 8);
        put(fixture, "r+", fixture->bytes, length);
        fixture->bytes[bit / 8] ^= (char)(1 << bit % 8);

        g_autoptr(GError) error = NULL;
        g_autoptr(Run) run = run_load(fixture->folder, &error);
        g_assert_nonnull(strstr(run ? run->damage : error->message, "damaged"));
        g_assert_true(!run || run->judgement.verdict == VERDICT_INCOMPLETE);
    }
}

static void test_zeros_after_a_power_cut(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
    static const char zeros[5000];
    put(fixture, "w", fixture->bytes, fixture->ends[2]);
    put(fixture, "a", zeros, sizeof zeros);
    g_autoptr(Run) run = run_load(fixture->folder, NULL);
    g_assert_null(run->damage);
    g_assert_cmpuint(run->totals.of[TF__OUTCOME__PASSED], ==, 2);
}

static void test_damage_is_kept_aside(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
    size_t length = fixture->ends[FRAMES - 1];
    fixture->bytes[fixture->ends[2] + 1] ^= 1;
    put(fixture, "w", fixture->bytes, length);
    g_autoptr(JournalWriter) writer = journal_writer_open(fixture->folder, JOURNAL_RESUME, NULL);

    g_autofree char *copy = NULL;
    size_t copy_length;
    const char *path = journal_writer_damaged_copy(writer);
    g_assert_true(g_file_get_contents(path, &copy, &copy_length, NULL));
    g_assert_cmpmem(copy, copy_length, fixture->bytes, length);
    g_unlink(path);
}

static void test_one_writer(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
    g_autoptr(GError) taken = NULL, locked = NULL;
    g_assert_null(journal_writer_open(fixture->folder, JOURNAL_NEW, &taken));
    g_assert_nonnull(strstr(taken->message, "already holds a run"));
    g_assert_false(journal_is_live(fixture->folder));

    g_autoptr(JournalWriter) writer = journal_writer_open(fixture->folder, JOURNAL_RESUME, NULL);
    g_assert_true(journal_is_live(fixture->folder));
    g_assert_null(journal_writer_open(fixture->folder, JOURNAL_RESUME, &locked));
    g_assert_nonnull(strstr(locked->message, "in use"));
}

static void test_take_over(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
    g_autoptr(JournalWriter) frozen = journal_writer_open(fixture->folder, JOURNAL_RESUME, NULL);
    g_autofree char *unfinished = g_strconcat(fixture->path, ".next.abcdef", NULL);
    g_assert_true(g_file_set_contents(unfinished, "", 0, NULL));
    g_autoptr(JournalWriter) writer = journal_writer_open(fixture->folder, JOURNAL_TAKE_OVER, NULL);
    g_assert_false(g_file_test(unfinished, G_FILE_TEST_EXISTS));
    g_assert_true(journal_is_live(fixture->folder));

    Tf__Close close = TF__CLOSE__INIT;
    journal_writer_add(frozen, RECORD(CLOSE, close, &close));
    g_assert_true(journal_writer_flush(frozen, NULL));
    g_autoptr(GError) error = NULL;
    g_assert_false(journal_writer_sync(frozen, &error));
    g_assert_nonnull(strstr(error->message, "taken over"));
    g_assert_true(journal_writer_sync(writer, NULL));

    g_autofree char *bytes = NULL;
    size_t length;
    g_assert_true(g_file_get_contents(fixture->path, &bytes, &length, NULL));
    g_assert_cmpmem(bytes, length, fixture->bytes, fixture->ends[FRAMES - 1]);
}

static void test_foreign_file_is_left_alone(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
    put(fixture, "w", "diary", 5);
    g_assert_null(journal_writer_open(fixture->folder, JOURNAL_RESUME, NULL));
    g_autofree char *text = NULL;
    g_assert_true(g_file_get_contents(fixture->path, &text, NULL, NULL));
    g_assert_cmpstr(text, ==, "diary");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
#define ADD(name, test) g_test_add("/journal/" name, Fixture, NULL, set_up, test, tear_down)
    ADD("cut-at-every-byte", test_cut_at_every_byte);
    ADD("damage-at-every-bit", test_damage_at_every_bit);
    ADD("zeros-after-a-power-cut", test_zeros_after_a_power_cut);
    ADD("damage-is-kept-aside", test_damage_is_kept_aside);
    ADD("one-writer", test_one_writer);
    ADD("take-over", test_take_over);
    ADD("foreign-file-is-left-alone", test_foreign_file_is_left_alone);
    return g_test_run();
}
