#include "reports/read/results/counts.h"

#include "proto/util/limits.h"
#include "reports/read/text/pattern.h"

uint32_t counts_total(const Counts *counts)
{
    uint32_t total = 0;
    for (int i = 0; i < OUTCOME_COUNT; i++)
        total += counts->of[i];
    return total;
}

uint32_t counts_failing(const Counts *counts)
{
    uint32_t total = 0;
    for (int i = 0; i < OUTCOME_COUNT; i++)
        total += outcome_fails(i, false) ? counts->of[i] : 0;
    return total;
}

void counts_add(Counts *counts, const Counts *more)
{
    for (int i = 0; i < OUTCOME_COUNT; i++)
        counts->of[i] = MIN(counts->of[i] + more->of[i], LIMIT_RUN_TESTS);
}

void counts_trim(Counts *counts, uint32_t surplus)
{
    static const Tf__Outcome order[] = {TF__OUTCOME__NOT_RUN, TF__OUTCOME__UNKNOWN,
                                        TF__OUTCOME__PASSED, TF__OUTCOME__SKIPPED,
                                        TF__OUTCOME__XFAILED};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        uint32_t taken = MIN(surplus, counts->of[order[i]]);
        counts->of[order[i]] -= taken;
        surplus -= taken;
    }
}

static bool add_item(const char *word, uint32_t number, Counts *counts, uint32_t *tests)
{
    static const struct {
        const char *word;
        Tf__Outcome outcome;
    } words[] = {
        {"passed", TF__OUTCOME__PASSED},
        {"failed", TF__OUTCOME__FAILED},
        {"failures", TF__OUTCOME__FAILED},
        {"unittestsfailed", TF__OUTCOME__FAILED},
        {"error", TF__OUTCOME__ERROR},
        {"errors", TF__OUTCOME__ERROR},
        {"skipped", TF__OUTCOME__SKIPPED},
        {"xfailed", TF__OUTCOME__XFAILED},
        {"expectedfailures", TF__OUTCOME__XFAILED},
        {"xpassed", TF__OUTCOME__XPASSED},
        {"unexpectedsuccesses", TF__OUTCOME__XPASSED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_str_equal(word, words[i].word)) {
            counts->of[words[i].outcome] = number;
            return true;
        }
    }
    if (tests && g_str_equal(word, "totaltests"))
        *tests = number;
    return g_str_equal(word, "totaltests") || g_str_equal(word, "deselected") ||
           g_str_equal(word, "rerun") || after_prefix(word, "warning");
}

bool counts_parse(const char *text, Counts *counts, uint32_t *tests)
{
    g_autoptr(GString) word = g_string_new(NULL);
    g_autoptr(GString) digits = g_string_new(NULL);
    bool known = false;
    for (const char *c = text;; c++) {
        if (g_ascii_isalpha(*c)) {
            g_string_append_c(word, *c);
        } else if (g_ascii_isdigit(*c)) {
            g_string_append_c(digits, *c);
        } else if (*c == ',' || *c == '\0') {
            known |=
                digits->len > 0 && add_item(word->str, parse_count(digits->str), counts, tests);
            g_string_truncate(word, 0);
            g_string_truncate(digits, 0);
        }
        if (*c == '\0')
            return known;
    }
}

void counts_imply_passed(Counts *counts, uint32_t tests)
{
    counts->of[TF__OUTCOME__PASSED] += tests - MIN(tests, counts_total(counts));
}
