#include "worker/adapters/gtest/batch.h"

#include "proto/outcome.h"
#include "proto/util/limits.h"
#include "reports/read/junit/junit.h"

#include <string.h>

/* The failed assertions and skips of one test or fixture. */
typedef struct {
    char *first;   /* The first one's message, on one line; NULL if there is none. */
    GString *text; /* All, with their places. */
    uint32_t count;
    bool blamed;   /* Some test has it for its error, or failed after it. */
    bool harmless; /* The fixture belongs to a test suite that passed. */
} Remarks;

typedef struct {
    uint32_t test;
    enum {
        BATCH_TEST_WAITING,
        BATCH_TEST_RUNNING,
        BATCH_TEST_UNPASSED,
        BATCH_TEST_HELD,
        BATCH_TEST_DONE
    } state;
    bool said_skipped;
    uint64_t duration_us;
    Remarks *own;   /* NULL until it runs. */
    Remarks *setup; /* Of its SetUpTestSuite, or NULL. */
} BatchTest;

struct GtestBatch {
    Task *task;
    const GPtrArray *names;
    GtestConsole *console;
    GHashTable *items; /* By test. */
    GPtrArray *order;  /* Owns them. */
    uint32_t cursor;   /* The test after the last that started. */
    BatchTest *current;
    char *group; /* "Suite.", or NULL between suites and where the binary does not say. */

    GPtrArray *fixtures; /* The Remarks made outside tests. The first is the global set-up's. */
    Remarks *setup;      /* Of the current group, or NULL. */
    Remarks *remarks;    /* Where remarks go now; NULL in a test that was not asked for. */
    bool any_failed, program_ended, program_passed;
};

static Remarks *remarks_new(void)
{
    Remarks *remarks = g_new0(Remarks, 1);
    remarks->text = g_string_new(NULL);
    return remarks;
}

static void remarks_free(void *data)
{
    Remarks *remarks = data;
    g_free(remarks->first);
    g_string_free(remarks->text, true);
    g_free(remarks);
}

static bool says_something(const Remarks *remarks)
{
    return remarks && remarks->first && *remarks->first;
}

static void item_free(void *data)
{
    g_clear_pointer(&((BatchTest *)data)->own, remarks_free);
    g_free(data);
}

static void enter_fixture(GtestBatch *batch)
{
    Remarks *last =
        batch->fixtures->len > 1 ? batch->fixtures->pdata[batch->fixtures->len - 1] : NULL;
    if (!last || last->first || last == batch->setup)
        g_ptr_array_add(batch->fixtures, last = remarks_new());
    batch->remarks = last;
}

GtestBatch *gtest_batch_new(Task *task, const GPtrArray *names, GtestConsole *console)
{
    GtestBatch *batch = g_new0(GtestBatch, 1);
    batch->task = task;
    batch->names = names;
    batch->console = console;
    batch->items = g_hash_table_new(NULL, NULL);
    batch->order = g_ptr_array_new_with_free_func(item_free);
    batch->fixtures = g_ptr_array_new_with_free_func(remarks_free);
    enter_fixture(batch);
    return batch;
}

void gtest_batch_free(GtestBatch *batch)
{
    g_hash_table_unref(batch->items);
    g_ptr_array_unref(batch->order);
    g_ptr_array_unref(batch->fixtures);
    g_free(batch->group);
    g_free(batch);
}

void gtest_batch_add(GtestBatch *batch, uint32_t test)
{
    BatchTest *item = g_new0(BatchTest, 1);
    item->test = test;
    g_ptr_array_add(batch->order, item);
    g_hash_table_insert(batch->items, GUINT_TO_POINTER(test), item);
}

static void report(GtestBatch *batch, BatchTest *item, Tf__Outcome outcome, const Remarks *remarks)
{
    Tf__Attempt result = TF__ATTEMPT__INIT;
    result.outcome = outcome;
    result.duration_us = item->duration_us;
    if (remarks && remarks->first)
        result.message = remarks->first;
    if (remarks && outcome_fails(outcome, false))
        result.traceback = remarks->text->str;
    if (remarks && outcome == TF__OUTCOME__FAILED)
        result.failures = remarks->count;
    result.late_skip = outcome == TF__OUTCOME__SKIPPED && remarks == item->own;
    batch->any_failed |= outcome_fails(outcome, false);
    /* Since the test ran, its set-up at most asked for a skip, which some versions ignore. */
    if (outcome == TF__OUTCOME__FAILED && item->setup)
        item->setup->blamed = true;
    item->state = BATCH_TEST_DONE;
    task_test_ended(batch->task, item->test, &result);
}

void gtest_batch_settle(GtestBatch *batch)
{
    BatchTest *item = batch->current;
    GtestConsole *console = batch->console;
    if (!item || item->state != BATCH_TEST_UNPASSED)
        return;
    gtest_console_pass_mark(console, MARK_FAILED, console->test);
    if (!console->said_failed)
        gtest_console_pass_mark(console, MARK_SKIPPED, console->test);
    item->said_skipped = console->said_skipped;
    item->state = BATCH_TEST_HELD;
    batch->current = NULL;
    console->test = NULL;

    /* After a fixture has failed, GoogleTest skips its tests and gives no reason. */
    bool imposed = !says_something(item->own) && ((item->setup && item->setup->first) ||
                                                  ((Remarks *)batch->fixtures->pdata[0])->first);
    if (console->said_failed)
        report(batch, item, TF__OUTCOME__FAILED, item->own);
    else if (item->said_skipped && !imposed)
        report(batch, item, TF__OUTCOME__SKIPPED, item->own);
}

/* The value of a field of an event; "" if it has none. The caller frees it. */
static char *field(const char *line, const char *key)
{
    g_autofree char *opening = g_strconcat("&", key, "=", NULL);
    const char *start = strstr(line, opening);
    start = start ? start + strlen(opening) : "";
    if (strcmp(key, "name") == 0) /* The name comes last, and is not escaped. */
        return g_strdup(start);
    size_t length = strcspn(start, "&");
    char *value = g_uri_unescape_segment(start, start + length, NULL);
    return value ? value : g_strndup(start, length);
}

static char *on_one_line(const char *text)
{
    GString *line = g_string_new(NULL);
    for (; *text && line->len < LIMIT_MESSAGE_BYTES; text++)
        if (!g_ascii_isspace(*text) || (line->len > 0 && line->str[line->len - 1] != ' '))
            g_string_append_c(line, g_ascii_isspace(*text) ? ' ' : *text);
    return g_strchomp(g_string_free(line, false));
}

static void add_remark(Remarks *remarks, const char *line)
{
    if (!remarks)
        return;
    g_autofree char *message = field(line, "message");
    g_autofree char *file = field(line, "file");
    g_autofree char *number = field(line, "line");
    if (strcmp(message, "Succeeded") == 0 || g_str_has_prefix(message, "Succeeded\n"))
        return;
    remarks->count++;
    if (remarks->text->len > LIMIT_TRACEBACK_BYTES)
        return;
    if (!remarks->first)
        remarks->first = on_one_line(message);
    if (*file)
        g_string_append_printf(remarks->text, "%s:%s: ", file, number);
    g_string_append_printf(remarks->text, "%s\n", g_strchomp(message));
}

static const char *name_at(const GtestBatch *batch, uint32_t test)
{
    return batch->names->pdata[test];
}

static void start_group(GtestBatch *batch, const char *name)
{
    g_free(batch->group);
    batch->group = g_strconcat(name, ".", NULL);
    enter_fixture(batch);
    batch->setup = batch->remarks;
    uint32_t first = batch->cursor, count = 0;
    while (first < batch->names->len && !g_str_has_prefix(name_at(batch, first), batch->group))
        first++;
    while (first + count < batch->names->len &&
           g_str_has_prefix(name_at(batch, first + count), batch->group))
        count++;
    task_fixture_began(batch->task, first, count);
}

static void end_group(GtestBatch *batch, bool passed)
{
    if (batch->setup)
        batch->setup->harmless = passed;
    enter_fixture(batch);
    batch->setup = NULL;
    g_clear_pointer(&batch->group, g_free);
    task_fixture_began(batch->task, 0, 0);
}

/* Tests run in the order of the list, in which a name may come twice. NULL for one that the binary
 * runs of its own accord. */
static BatchTest *find_item(GtestBatch *batch, const char *name)
{
    for (uint32_t step = 0; step < batch->names->len; step++) {
        uint32_t test = (batch->cursor + step) % batch->names->len;
        const char *whole = name_at(batch, test);
        BatchTest *item = g_hash_table_lookup(batch->items, GUINT_TO_POINTER(test));
        if (batch->group ? !g_str_has_prefix(whole, batch->group) : !item)
            continue;
        if (strcmp(batch->group ? whole + strlen(batch->group) : strchr(whole, '.') + 1, name) ==
            0) {
            batch->cursor = test + 1;
            return item && item->state == BATCH_TEST_WAITING ? item : NULL;
        }
    }
    return NULL;
}

static void start_test(GtestBatch *batch, const char *name)
{
    BatchTest *item = find_item(batch, name);
    batch->remarks = NULL;
    if (!item)
        return;
    GtestConsole *console = batch->console;
    gtest_console_pass_mark(console, MARK_RUN, name_at(batch, item->test));
    console->test = name_at(batch, item->test);
    console->said_failed = console->said_skipped = false;
    item->state = BATCH_TEST_RUNNING;
    item->setup = batch->setup;
    item->own = batch->remarks = remarks_new();
    batch->current = item;
    task_test_began(batch->task, item->test);
}

static void end_test(GtestBatch *batch, const char *line, bool passed)
{
    BatchTest *item = batch->current;
    enter_fixture(batch);
    if (!item) {
        batch->any_failed |= !passed;
        return;
    }
    g_autofree char *elapsed_ms = field(line, "elapsed_time");
    item->duration_us = 1000 * g_ascii_strtoull(elapsed_ms, NULL, 10);
    /* The console's verdict is printed after this event, and before the next. */
    item->state = BATCH_TEST_UNPASSED;
    if (passed) {
        gtest_console_pass_mark(batch->console, MARK_OK, batch->console->test);
        batch->console->test = NULL;
        batch->current = NULL;
        report(batch, item, TF__OUTCOME__PASSED, NULL);
    }
}

void gtest_batch_event(GtestBatch *batch, const char *line)
{
    gtest_batch_settle(batch);
    g_autofree char *name = field(line, "name");
    bool passed = strstr(line, "&passed=1") != NULL;
    if (g_str_has_prefix(line, "event=TestPartResult&")) {
        add_remark(batch->remarks, line);
    } else if (batch->current && !g_str_has_prefix(line, "event=TestEnd&")) {
        return; /* From a child that the test forked. */
    } else if (g_str_has_prefix(line, "event=TestStart&")) {
        start_test(batch, name);
    } else if (g_str_has_prefix(line, "event=TestEnd&")) {
        end_test(batch, line, passed);
    } else if (g_str_has_prefix(line, "event=TestCaseStart&")) {
        start_group(batch, name);
    } else if (g_str_has_prefix(line, "event=TestCaseEnd&")) {
        end_group(batch, passed);
    } else if (g_str_has_prefix(line, "event=TestProgramEnd&")) {
        batch->program_ended = true;
        batch->program_passed = passed;
    }
}

static void note_unfailed(const JunitCase *test, void *unfailed)
{
    if (!outcome_fails(test->attempt->outcome, false))
        g_hash_table_add(unfailed, g_strdup(test->name));
}

/* For a test that did not run, or was skipped without a reason of its own. */
static void blame_fixture(GtestBatch *batch, BatchTest *item)
{
    Remarks *global = batch->fixtures->pdata[0];
    Remarks *cause = item->setup && item->setup->first ? item->setup : global;
    if (!cause->first && item->state == BATCH_TEST_WAITING) {
        report(batch, item, TF__OUTCOME__ERROR,
               &(Remarks){.first = "the binary listed this test, and did not run it",
                          .text = cause->text});
        return;
    }
    cause->blamed = cause->first && !cause->harmless && !batch->program_passed;
    report(batch, item, cause->blamed ? TF__OUTCOME__ERROR : TF__OUTCOME__SKIPPED, cause);
}

static void report_remaining(GtestBatch *batch, const char *xml_path)
{
    g_autoptr(GHashTable) unfailed = NULL;
    for (guint i = 0; i < batch->order->len; i++) {
        BatchTest *item = batch->order->pdata[i];
        bool undecided =
            item->state == BATCH_TEST_HELD && !item->said_skipped && !batch->program_passed;
        if (undecided && !unfailed) {
            unfailed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
            junit_read_file(xml_path, note_unfailed, unfailed, NULL);
        }
        if (undecided && !g_hash_table_contains(unfailed, name_at(batch, item->test)))
            report(batch, item, TF__OUTCOME__FAILED, item->own);
        else if (item->state == BATCH_TEST_HELD && says_something(item->own))
            report(batch, item, TF__OUTCOME__SKIPPED, item->own);
        else if (item->state != BATCH_TEST_DONE)
            blame_fixture(batch, item);
    }
}

/* A tear-down that failed, or a leak checker, fails the binary and none of its tests. */
static void report_unexplained(GtestBatch *batch, const Exit *exit)
{
    const Remarks *cause = NULL;
    for (guint i = 0; i < batch->fixtures->len && !cause && !batch->program_passed; i++) {
        const Remarks *remarks = batch->fixtures->pdata[i];
        if (remarks->first && !remarks->blamed && !remarks->harmless)
            cause = remarks;
    }
    if (!cause && (batch->any_failed || (batch->program_passed && exit->status == 0)))
        return;
    g_autofree char *ending = exit_describe(exit);
    g_autofree char *message = cause ? g_strconcat("outside any test: ", cause->first, NULL)
                                     : g_strconcat("no test failed, but the binary ", ending, NULL);
    Tf__Attempt fault = TF__ATTEMPT__INIT;
    fault.outcome = TF__OUTCOME__ERROR;
    fault.message = message;
    fault.traceback = cause ? cause->text->str : "";
    task_fault(batch->task, &fault);
}

bool gtest_batch_finish(GtestBatch *batch, const Exit *exit, const char *xml_path)
{
    gtest_batch_settle(batch);
    if (!batch->program_ended) {
        /* The process died in main or the global set-up, which every test needs. */
        if (batch->fixtures->len == 1 && batch->remarks == batch->fixtures->pdata[0])
            task_fixture_began(batch->task, 0, batch->names->len);
        if (batch->remarks && batch->remarks->first)
            task_set_stack(batch->task, batch->remarks->text->str);
        return false;
    }
    report_remaining(batch, xml_path);
    if (exit->signal || exit->timed_out)
        return false;
    report_unexplained(batch, exit);
    return true;
}
