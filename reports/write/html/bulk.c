/* What a run's page has of each test, task and node. It is written as it is made, so the memory
 * that it takes does not grow with the page. */
#include "reports/write/html/parts.h"

#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "reports/analysis/phrase.h"
#include "reports/analysis/usage.h"
#include "reports/failure/signature.h"
#include "reports/shortcuts/words.h"

#include <string.h>

enum {
    MESSAGE_BYTES = 240,
    SEARCHED_TEXT_BYTES = 48 << 20, /* The rows have whole messages until they come to this. */
    /* Tracebacks and output end at the first of these limits. */
    DETAILED_TESTS = 2000,
    DETAILS_TEXT_BYTES = 24 << 20,
    DETAILS_PAGE_BYTES = 2 << 20,
    /* Of each traceback and each output. */
    DECISIVE_BYTES = 24 << 10,
    EARLIER_BYTES = 6 << 10,
    ATTEMPTS_DETAILED = 5,
};

/* text_one_line and printf would each take longer than all the rest of the page. */
static void append_one_line(GString *row, const char *text)
{
    const char *end = text;
    while (g_ascii_isprint(*end))
        end++;
    g_autofree char *spelled = *end ? text_one_line(text) : NULL;
    g_string_append(row, spelled ? spelled : text);
}

static void append_number(GString *row, int64_t number)
{
    char digits[24], *first = digits + sizeof digits;
    for (; number > 0; number /= 10)
        *--first = (char)('0' + number % 10);
    *--first = '\t';
    g_string_append_len(row, first, digits + sizeof digits - first);
}

static void append_message(GString *row, const char *message)
{
    g_autofree char *headline = strchr(message, '\n') ? signature_headline(message) : NULL;
    const char *text = headline ? headline : message;
    g_autofree char *capped = strlen(text) > MESSAGE_BYTES ? text_cap(text, MESSAGE_BYTES) : NULL;
    append_one_line(g_string_append_c(row, '\t'), capped ? capped : text);
}

/* Name, outcome, duration and task; then perhaps flags, cause, end, headline and the whole
 * message. Zero is empty. */
static void format_test(GString *row, const RunTest *test, uint32_t cause, bool has_room)
{
    static const RunAttempt untried = {.message = ""};
    const RunAttempt *attempt = test->decisive ? test->decisive : &untried;
    const char *message = test->flaky ? causes_last_failure(test) : attempt->message;
    append_one_line(g_string_truncate(row, 0), test->name);
    append_number(row, test->outcome);
    append_number(row, attempt->duration_us);
    append_number(row, attempt->task ? attempt->task->id : 0);
    if (!cause && !test->flaky && !test->known && !*message)
        return;
    g_string_append(row, test->fails ? "\tF" : test->flaky ? "\tR" : "\t");
    g_string_append(row, test->known ? "K" : "");
    append_number(row, cause);
    append_number(row, test->fails ? (attempt->started_at_us + attempt->duration_us) / 1000 : 0);
    append_message(row, message);
    if (has_room && (test->fails || test->flaky) &&
        (strchr(message, '\n') || strlen(message) > MESSAGE_BYTES))
        append_one_line(g_string_append_c(row, '\t'), message);
}

static void number_causes(const HtmlRun *html, const GPtrArray *causes, guint first,
                          uint32_t *of_test)
{
    for (guint i = 0; i < causes->len; i++) {
        const GArray *members = ((const Cause *)causes->pdata[i])->members;
        for (guint j = 0; j < members->len; j++) {
            const CauseMember *member = &g_array_index(members, CauseMember, j);
            of_test[html_test_id(html, member->suite, member->test)] = first + i;
        }
    }
}

static void write_tests(const HtmlRun *html, HtmlBlock *block)
{
    const Run *run = html->run;
    g_autofree uint32_t *causes = g_new0(uint32_t, html->first_ids[run->n_suites] + 1);
    number_causes(html, html->causes, 1, causes);
    number_causes(html, html->skips, 1 + html->causes->len, causes);
    g_autoptr(GString) row = g_string_new(NULL);
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++) {
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_tests; test++) {
            format_test(row, test, causes[html_test_id(html, suite, test)],
                        html_block_text_bytes(block) < SEARCHED_TEXT_BYTES);
            html_block_add(block, row->str, row->len);
        }
    }
}

static json_t *attempt_json(const Run *run, const RunAttempt *attempt, size_t max_bytes)
{
    json_t *json =
        json_pack("{ss sI si so}", "outcome", outcome_name(attempt->outcome), "us",
                  (json_int_t)attempt->duration_us, "task", attempt->task ? attempt->task->id : 0,
                  "message", html_text(attempt->message, LIMIT_MESSAGE_BYTES));
    if (attempt->task) {
        g_autofree char *names = shortcuts_list(attempt->shortcuts);
        json_object_set_new(json, "shortcuts", json_sprintf("with %s", names));
    }
    if (max_bytes == 0 || !outcome_fails(attempt->outcome, attempt->strict))
        return json;
    g_autoptr(Tf__Attempt) details = run_details(run, attempt);
    g_autofree char *output = details->output.len ? text_printable((char *)details->output.data,
                                                                   (gssize)details->output.len)
                                                  : NULL;
    json_object_set_new(json, "traceback", html_text(details->traceback, max_bytes));
    json_object_set_new(json, "output", html_text(output, max_bytes));
    json_object_set_new(json, "command", html_text(details->command, DECISIVE_BYTES));
    return json;
}

static json_t *details_json(const HtmlRun *html, const CauseMember *member)
{
    const RunTest *test = member->test;
    g_autoptr(GPtrArray) attempts = run_attempts(test->last);
    json_t *list = json_array();
    for (guint i = 0; i < attempts->len; i++) {
        size_t max_bytes = attempts->pdata[i] == test->decisive ? DECISIVE_BYTES
                           : i < ATTEMPTS_DETAILED              ? EARLIER_BYTES
                                                                : 0;
        json_array_append_new(list, attempt_json(html->run, attempts->pdata[i], max_bytes));
    }
    g_autoptr(GPtrArray) tried = run_attempts(test->trials ? test->trials->last : NULL);
    json_t *trials = json_array();
    for (guint i = 0; i < tried->len; i++)
        json_array_append_new(trials, attempt_json(html->run, tried->pdata[i], 0));
    g_autofree char *blame = shortcuts_blame(test);
    return json_pack("{si so so so so}", "id", html_test_id(html, member->suite, test), "attempts",
                     list, "trials", trials, "blame", html_text(blame, LIMIT_MESSAGE_BYTES),
                     "reason", html_text(test->known ? test->known->reason : "", HTML_LINE_BYTES));
}

/* Lists of CauseMember: the new failures, the tests that were retried and do not fail, and then
 * each cause. */
static GPtrArray *queues_for_details(const HtmlRun *html)
{
    const Run *run = html->run;
    GArray *fresh = g_array_new(false, false, sizeof(CauseMember));
    GArray *retried = g_array_new(false, false, sizeof(CauseMember));
    for (size_t i = 0; run->comparison && i < run->comparison->n_new_failures; i++) {
        const Tf__Comparison__Change *change = run->comparison->new_failures[i];
        const RunSuite *suite = run_find_suite(run, change->suite);
        CauseMember member = {suite, suite ? run_find_test(run, suite, change->name) : NULL};
        if (member.test)
            g_array_append_val(fresh, member);
    }
    for (const RunSuite *suite = run->suites; suite < run->suites + run->n_suites; suite++)
        for (const RunTest *test = suite->tests; test < suite->tests + suite->n_tests; test++)
            if (!test->fails && test->attempts > 1)
                g_array_append_vals(retried, &(CauseMember){suite, test}, 1);

    GPtrArray *queues = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_ptr_array_add(queues, fresh);
    g_ptr_array_add(queues, retried);
    for (guint i = 0; i < html->causes->len; i++)
        g_ptr_array_add(queues, g_array_ref(((Cause *)html->causes->pdata[i])->members));
    return queues;
}

/* The queues take turns, so that one cause with thousands of failures crowds out no other. */
static void write_details(const HtmlRun *html, HtmlBlock *block)
{
    g_autoptr(GPtrArray) queues = queues_for_details(html);
    g_autoptr(GHashTable) written = g_hash_table_new(NULL, NULL);
    for (guint turn = 0, waiting = 1; waiting > 0; turn++) {
        waiting = 0;
        for (guint i = 0; i < queues->len; i++) {
            const GArray *queue = queues->pdata[i];
            if (turn >= queue->len)
                continue;
            if (g_hash_table_size(written) >= DETAILED_TESTS ||
                html_block_text_bytes(block) >= DETAILS_TEXT_BYTES ||
                html_block_page_bytes(block) >= DETAILS_PAGE_BYTES)
                return;
            waiting++;
            const CauseMember *member = &g_array_index(queue, CauseMember, turn);
            if (g_hash_table_add(written, (void *)member->test))
                html_block_add_json(block, details_json(html, member));
        }
    }
}

static json_t *task_json(const RunTask *task, guint lane, bool gpus_are_shared)
{
    g_autofree char *place = phrase_place(task);
    json_t *gpus = json_array();
    for (const char *const *gpu = task->gpus; *gpu; gpu++)
        json_array_append_new(gpus, html_text(*gpu, HTML_LINE_BYTES));
    return json_pack("{sb sb sb sb si si si sI sI sI so so}", "loaded", task->loaded, "load_failed",
                     !task->loaded && task->ended, "trial", task->purpose != TF__PURPOSE__WORK,
                     "alone", gpus_are_shared && task->gpus[0] && !task->shares_gpu, "id", task->id,
                     "suite", task->suite, "lane", lane, "start", (json_int_t)task->started_at_us,
                     "load", (json_int_t)task->load_us, "end", (json_int_t)task->ended_at_us,
                     "place", html_text(place, HTML_LINE_BYTES), "gpus", gpus);
}

static void write_tasks(const HtmlRun *html, HtmlBlock *block)
{
    bool gpus_are_shared = false;
    for (guint i = 0; i < html->run->tasks->len; i++)
        gpus_are_shared |= ((const RunTask *)html->run->tasks->pdata[i])->shares_gpu;
    for (guint lane = 0; lane < html->lanes->len; lane++) {
        const GPtrArray *tasks = g_array_index(html->lanes, Lane, lane).tasks;
        for (guint i = 0; i < tasks->len; i++)
            html_block_add_json(block, task_json(tasks->pdata[i], lane, gpus_are_shared));
    }
}

static void write_nodes(const HtmlRun *html, HtmlBlock *block)
{
    for (guint i = 0; i < html->run->environments->len; i++) {
        const Tf__Environment *node = html->run->environments->pdata[i];
        json_t *facts = json_object();
        for (size_t j = 0; j < node->n_facts; j++) {
            g_autofree char *key = text_one_line(node->facts[j]->key);
            json_object_set_new(facts, key, html_text(node->facts[j]->value, LIMIT_MESSAGE_BYTES));
        }
        html_block_add_json(block, json_pack("{so so}", "node",
                                             html_text(*node->node ? node->node : "the log's node",
                                                       HTML_LINE_BYTES),
                                             "facts", facts));
    }
}

void html_write_bulk(const HtmlRun *html, FILE *out)
{
    static const struct {
        const char *id;
        void (*write)(const HtmlRun *html, HtmlBlock *block);
    } blocks[] = {{"data-tests", write_tests},
                  {"data-details", write_details},
                  {"data-tasks", write_tasks},
                  {"data-nodes", write_nodes}};
    for (size_t i = 0; i < G_N_ELEMENTS(blocks); i++) {
        HtmlBlock *block = html_block_open(out, blocks[i].id);
        blocks[i].write(html, block);
        html_block_close(block);
    }
}
