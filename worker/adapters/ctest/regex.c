#include "worker/adapters/ctest/regex.h"

#include <string.h>

enum { MAX_DEPTH = 100 };

typedef struct {
    enum { OP_BYTE, OP_FORK, OP_JUMP, OP_BEGIN, OP_END, OP_MATCH } op;
    int distance;     /* A jump goes there, and a fork both there and on. */
    guint8 bytes[32]; /* A bit for each that OP_BYTE accepts. */
    guint64 visited;  /* The last round that reached it. */
} Step;

struct CtestRegex {
    GArray *steps;
    guint64 round;
    bool begun, found;
    /* The steps that the input has led to. Each enters at most once, and pushes at most two. */
    guint *live, *stack;
    guint n_live;
};

static void allow(Step *step, unsigned first, unsigned last)
{
    for (unsigned byte = first; byte <= last; byte++)
        step->bytes[byte / 8] |= 1U << byte % 8;
}

static void insert(GArray *steps, guint at, int op, int distance)
{
    g_array_insert_vals(steps, at, &(Step){.op = op, .distance = distance}, 1);
}

/* The parsers return where their part of the pattern ends, or NULL if it is malformed. */
static const char *parse_choice(const char *at, GArray *steps, int depth);

/* Between brackets a backslash is itself, and so is a ] that comes first. */
static const char *parse_set(const char *at, Step *step)
{
    bool negated = *at == '^';
    const guchar *first = (const guchar *)at + negated, *cursor = first;
    for (; *cursor && (*cursor != ']' || cursor == first); cursor++) {
        bool range = *cursor == '-' && cursor > first && cursor[1] && cursor[1] != ']';
        if (range && cursor[-1] > cursor[1])
            return NULL;
        allow(step, cursor[-range], cursor[range]);
        cursor += range;
    }
    for (size_t i = 0; negated && i < sizeof step->bytes; i++)
        step->bytes[i] = ~step->bytes[i];
    return *cursor ? (const char *)cursor + 1 : NULL;
}

static const char *parse_atom(const char *at, GArray *steps, int depth)
{
    Step step = {.op = OP_BYTE};
    char c = *at++;
    if (c == '(') {
        at = depth < MAX_DEPTH ? parse_choice(at, steps, depth + 1) : NULL;
        return at && *at == ')' ? at + 1 : NULL;
    }
    if (strchr("*+?", c) || (c == '\\' && !*at))
        return NULL;
    if (c == '[') {
        at = parse_set(at, &step);
    } else if (c == '^' || c == '$') {
        step.op = c == '^' ? OP_BEGIN : OP_END;
    } else if (c == '.') {
        allow(&step, 0, G_MAXUINT8);
    } else {
        guchar byte = c == '\\' ? *at++ : c;
        allow(&step, byte, byte);
    }
    g_array_append_val(steps, step);
    return at;
}

static const char *parse_sequence(const char *at, GArray *steps, int depth)
{
    while (at && *at && *at != '|' && *at != ')') {
        guint start = steps->len;
        at = parse_atom(at, steps, depth);
        if (!at || !*at || !strchr("*+?", *at))
            continue;
        if (*at != '?')
            insert(steps, steps->len, OP_FORK, (int)start - (int)steps->len);
        if (*at != '+')
            insert(steps, start, OP_FORK, (int)(steps->len - start) + 1);
        at++;
    }
    return at;
}

static const char *parse_choice(const char *at, GArray *steps, int depth)
{
    guint start = steps->len;
    at = parse_sequence(at, steps, depth);
    while (at && *at == '|') {
        insert(steps, start, OP_FORK, (int)(steps->len - start) + 2);
        guint second = steps->len;
        at = parse_sequence(at + 1, steps, depth);
        insert(steps, second, OP_JUMP, (int)(steps->len - second) + 1);
    }
    return at;
}

CtestRegex *ctest_regex_new(const char *pattern)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(Step));
    const char *end = parse_choice(pattern, steps, 0);
    if (!end || *end)
        return NULL;
    insert(steps, steps->len, OP_MATCH, 0);
    CtestRegex *regex = g_new0(CtestRegex, 1);
    regex->live = g_new(guint, steps->len);
    regex->stack = g_new(guint, 3 * steps->len + 1);
    regex->steps = g_steal_pointer(&steps);
    return regex;
}

void ctest_regex_free(CtestRegex *regex)
{
    g_array_unref(regex->steps);
    g_free(regex->live);
    g_free(regex->stack);
    g_free(regex);
}

/* Takes every way from the live steps, and from the start, over one byte or (-1) the end. */
static void advance(CtestRegex *regex, int byte)
{
    guint *stack = regex->stack;
    guint depth = 0;
    while (regex->n_live > 0)
        stack[depth++] = regex->live[--regex->n_live];
    stack[depth++] = 0;
    regex->round++;
    while (depth > 0) {
        guint at = stack[--depth];
        Step *step = &g_array_index(regex->steps, Step, at);
        if (step->visited == regex->round)
            continue;
        step->visited = regex->round;
        if (step->op == OP_BYTE && byte >= 0 && step->bytes[byte / 8] & 1U << byte % 8)
            regex->live[regex->n_live++] = at + 1;
        if (step->op == OP_FORK || step->op == OP_JUMP)
            stack[depth++] = at + step->distance;
        if (step->op == OP_FORK || (step->op == OP_BEGIN && !regex->begun) ||
            (step->op == OP_END && byte < 0))
            stack[depth++] = at + 1;
        regex->found |= step->op == OP_MATCH;
    }
    regex->begun = true;
}

void ctest_regex_feed(CtestRegex *regex, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length && !regex->found; i++)
        advance(regex, (guchar)bytes[i]);
}

bool ctest_regex_found(CtestRegex *regex)
{
    advance(regex, -1);
    return regex->found;
}
