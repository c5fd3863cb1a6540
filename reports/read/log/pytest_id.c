#include "reports/read/log/pytest_id.h"

#include "proto/util/limits.h"
#include "reports/read/text/pattern.h"

#include <string.h>

/* A subtest's word may be followed by "[its message]", and then by "(its=parameters)". */
static const char *after_group(const char *text, const char *open, char close)
{
    const char *end = after_prefix(text, open) ? memchr(text, close, strnlen(text, 256)) : NULL;
    return end ? end + 1 : text;
}

bool pytest_word_parse(const char *text, PytestWord *word)
{
    static const struct {
        const char *text;
        Tf__Outcome outcome;
    } words[] = {
        {"PASSED", TF__OUTCOME__PASSED},    {"SKIPPED", TF__OUTCOME__SKIPPED},
        {"FAILED", TF__OUTCOME__FAILED},    {"ERROR", TF__OUTCOME__ERROR},
        {"XFAIL", TF__OUTCOME__XFAILED},    {"XPASS", TF__OUTCOME__XPASSED},
        {"RERUN", TF__OUTCOME__FAILED},     {"('RERUN', {'yellow': True})", TF__OUTCOME__FAILED},
        {"SUBFAILED", TF__OUTCOME__FAILED}, {"SUBFAIL", TF__OUTCOME__FAILED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        const char *rest = after_prefix(text, words[i].text);
        if (!rest)
            continue;
        *word = (PytestWord){.outcome = words[i].outcome,
                             .is_rerun = *text == 'R' || *text == '(',
                             .is_subtest = after_prefix(text, "SUB") != NULL};
        if (word->is_subtest)
            rest = after_group(after_group(rest, "[", ']'), rest[0] == '[' ? " (" : "(", ')');
        const char *time = after_prefix(rest, " [");
        const char *end = time ? after_prefix(time + strspn(time, "0123456789."), "s]") : NULL;
        word->is_timed = end != NULL;
        word->duration_us = end ? parse_seconds_as_us(time) : 0;
        word->rest = end ? end : rest;
        return true;
    }
    return false;
}

static bool ends_line(const PytestWord *word)
{
    const char *rest = after_blanks(word->rest);
    if (*rest == '[')
        return rest[1 + strspn(rest + 1, " 0123456789%/")] == ']';
    bool may_have_reason =
        !outcome_fails(word->outcome, false) && word->outcome != TF__OUTCOME__PASSED;
    return *rest == '\0' || word->is_timed || (may_have_reason && *rest == '(');
}

bool pytest_word_find(const char *text, PytestWord *word)
{
    for (const char *c = text; (c = strpbrk(c, "PSFEXR(")); c++) {
        if (!pytest_word_parse(c, word) || !ends_line(word))
            continue;
        /* A bare ERROR or FAILED after other text is more likely a part of what the test
         * printed. */
        if (c == text || !outcome_fails(word->outcome, false) || word->is_timed || *word->rest)
            return true;
    }
    return false;
}

static bool may_follow_name(const char *text)
{
    PytestWord word;
    return *text == '\0' || after_prefix(text, " - ") || after_prefix(text, " <- ") ||
           (*text == ' ' && pytest_word_parse(text + 1, &word));
}

/* Brackets in parameters need not balance, so the end is told by what follows it. */
static size_t name_length(const char *name)
{
    size_t plain = strcspn(name, " [(");
    if (name[plain] == ' ' || name[plain] == '\0')
        return plain;
    char close = name[plain] == '[' ? ']' : ')';
    size_t balanced = 0;
    int depth = 0;
    for (size_t i = plain; name[i] && i < LIMIT_NAME_BYTES; i++) {
        depth += (name[i] == name[plain]) - (name[i] == close);
        if (name[i + 1] != ' ' && name[i + 1] != '\0')
            continue;
        bool can_end = close == ']' ? name[i] == close : depth == 0;
        /* A test's output may end in a bracket too. */
        if (can_end && may_follow_name(name + i + 1) && (!balanced || depth != 0))
            return i + 1;
        if (can_end && depth == 0 && !balanced)
            balanced = i + 1;
    }
    return balanced ? balanced : strcspn(name, " ");
}

bool pytest_id_parse(const char *text, PytestId *id)
{
    size_t length = strcspn(text, " :");
    *id = (PytestId){.file = text, .file_length = length, .name = text + length};
    bool is_python = length > 3 && memcmp(text + length - 3, ".py", 3) == 0;
    if (length > LIMIT_NAME_BYTES || memchr(text, '(', length) || memchr(text, '\'', length))
        return false;
    if (after_prefix(text + length, "::")) {
        id->name += 2;
        id->name_length = name_length(id->name);
        /* C++ has "::" too, but pytest's files have a folder or an extension. */
        if (id->name_length == 0 || id->name[id->name_length - 1] == ':' ||
            !(memchr(text, '.', length) || memchr(text, '/', length)))
            return false;
    } else if (!is_python || text[length] == ':') {
        return false;
    }
    id->rest = id->name + id->name_length;
    return true;
}
