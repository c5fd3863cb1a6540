#include "runner/gang/tally.h"

#include "proto/outcome.h"
#include "proto/util/excerpt.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"

#include <signal.h>
#include <string.h>

enum { RANKS_NAMED = 8 };

Tally *tally_new(uint32_t test, uint32_t size)
{
    Tally *tally = g_new(Tally, 1);
    *tally = (Tally){test, size, g_new0(Tf__Result *, size), g_new0(bool, size), 0};
    return tally;
}

void tally_free(Tally *tally)
{
    for (uint32_t rank = 0; rank < tally->size; rank++)
        message_free(tally->results[rank]);
    g_free(tally->results);
    g_free(tally->arrived);
    g_free(tally);
}

void tally_add(Tally *tally, uint32_t rank, const Tf__Result *result)
{
    if (tally->results[rank])
        return;
    tally->results[rank] = message_copy(result);
    tally->arrived[rank] = true;
    tally->n_results++;
}

static const Tf__Attempt *attempt_of(const Tally *tally, uint32_t rank)
{
    return tally->results[rank] ? tally->results[rank]->attempt : NULL;
}

static bool fails(const Tf__Attempt *attempt)
{
    return attempt && outcome_fails(attempt->outcome, attempt->strict);
}

uint32_t tally_count_failures(const Tally *tally)
{
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < tally->size; rank++)
        count += fails(attempt_of(tally, rank));
    return count;
}

bool attempt_is_death(const Tf__Attempt *attempt)
{
    return attempt->outcome == TF__OUTCOME__CRASHED || attempt->outcome == TF__OUTCOME__TIMED_OUT;
}

bool attempt_is_consequence(const Tf__Attempt *attempt)
{
    return attempt->outcome == TF__OUTCOME__CRASHED && attempt->signal == SIGTERM;
}

static int severity(const Tf__Attempt *attempt)
{
    enum { CONSEQUENCE = 6, STRICT_PASS };
    static const int of_outcome[OUTCOME_COUNT] = {
        [TF__OUTCOME__PASSED] = 1,  [TF__OUTCOME__XPASSED] = 2,    [TF__OUTCOME__XFAILED] = 3,
        [TF__OUTCOME__SKIPPED] = 4, [TF__OUTCOME__NOT_RUN] = 5,    [TF__OUTCOME__FAILED] = 8,
        [TF__OUTCOME__ERROR] = 9,   [TF__OUTCOME__TIMED_OUT] = 10, [TF__OUTCOME__CRASHED] = 11};
    if (!attempt)
        return 0;
    if (attempt_is_consequence(attempt))
        return CONSEQUENCE;
    return attempt->outcome == TF__OUTCOME__XPASSED && attempt->strict
               ? STRICT_PASS
               : of_outcome[attempt->outcome];
}

/* Returns the ranks that have a result, the worst first. */
static GArray *sort_ranks(const Tally *tally)
{
    GArray *ranks = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t rank = 0; rank < tally->size; rank++) {
        guint place = ranks->len;
        while (place > 0 && severity(attempt_of(tally, g_array_index(ranks, uint32_t, place - 1))) <
                                severity(attempt_of(tally, rank)))
            place--;
        if (tally->results[rank])
            g_array_insert_val(ranks, place, rank);
    }
    return ranks;
}

/* The ranks are named at the end of the first line, where they hide no kind of exception. */
static char *name_ranks(const Tally *tally, const GArray *ranks)
{
    const uint32_t *sorted = (const uint32_t *)ranks->data;
    const Tf__Attempt *worst = attempt_of(tally, sorted[0]);
    guint alike = 1;
    while (alike < ranks->len && severity(attempt_of(tally, sorted[alike])) == severity(worst))
        alike++;
    size_t first_line = strcspn(worst->message, "\n");
    g_autoptr(GString) text = g_string_new_len(worst->message, (gssize)first_line);
    g_string_append_printf(text, "%s(rank%s", first_line ? " " : "", text_plural(alike));
    for (guint i = 0; i < MIN(alike, RANKS_NAMED); i++)
        g_string_append_printf(text, "%s %u", i ? "," : "", sorted[i]);
    g_string_append(text, alike > RANKS_NAMED ? " and others)" : ")");

    /* Ranks often hang because they wait for one that has failed. */
    const Tf__Attempt *other = alike < ranks->len ? attempt_of(tally, sorted[alike]) : NULL;
    if (worst->outcome == TF__OUTCOME__TIMED_OUT && other && fails(other) &&
        !attempt_is_consequence(other))
        g_string_append_printf(text, ", after rank %u had failed: %s", sorted[alike],
                               other->message);
    g_string_append(text, worst->message + first_line);
    return text_cap(text->str, LIMIT_MESSAGE_BYTES);
}

static void join_details(Tf__Attempt *merged, const Tally *tally, const GArray *ranks,
                         char *const *nodes)
{
    g_auto(Excerpt) output = excerpt_for_output();
    g_autoptr(GString) tracebacks = g_string_new(merged->traceback);
    for (guint i = 0; i < ranks->len; i++) {
        uint32_t rank = g_array_index(ranks, uint32_t, i);
        const Tf__Attempt *attempt = attempt_of(tally, rank);
        g_autofree char *title = g_strdup_printf("--- rank %u on %s ---", rank, nodes[rank]);
        if (i == 0 || attempt->output.len > 0) {
            excerpt_add_line(&output, title);
            excerpt_add(&output, (const char *)attempt->output.data, attempt->output.len);
        }
        if (attempt->output.len > 0 && attempt->output.data[attempt->output.len - 1] != '\n')
            excerpt_add_line(&output, "");
        if (!strstr(tracebacks->str, attempt->traceback) && tracebacks->len < LIMIT_TRACEBACK_BYTES)
            g_string_append_printf(tracebacks, "\n%s\n%s", title, attempt->traceback);
    }
    g_autofree char *capped = text_cap(tracebacks->str, LIMIT_TRACEBACK_BYTES);
    message_set(&merged->traceback, capped);
    GString *text = excerpt_text(&output);
    merged->output.len = text->len;
    merged->output.data = (uint8_t *)g_string_free(text, false);
}

Tf__Result *tally_merge(const Tally *tally, char *const *nodes)
{
    g_autoptr(GArray) ranks = sort_ranks(tally);
    Tf__Result *result = message_copy(tally->results[g_array_index(ranks, uint32_t, 0)]);
    Tf__Attempt *merged = result->attempt;
    g_clear_pointer(&merged->output.data, g_free);
    merged->output.len = 0;
    for (guint i = 0; i < ranks->len; i++)
        merged->duration_us = MAX(
            merged->duration_us, attempt_of(tally, g_array_index(ranks, uint32_t, i))->duration_us);
    bool is_unanimous = severity(merged) ==
                        severity(attempt_of(tally, g_array_index(ranks, uint32_t, ranks->len - 1)));
    if (fails(merged) || !is_unanimous) {
        g_autofree char *message = name_ranks(tally, ranks);
        message_set(&merged->message, message);
    }
    if (fails(merged))
        join_details(merged, tally, ranks, nodes);
    return result;
}
