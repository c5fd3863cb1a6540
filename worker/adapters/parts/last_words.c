#include "worker/adapters/parts/last_words.h"

#include "proto/util/text.h"

#include <string.h>

enum { MOST_BYTES = 512 };

/* Open MPI and Hydra write between two rules of exactly these lengths. */
static const char box[] = "^(?:-{74}|={83})\n(.*?)^(?:-{74}|={83})$";

static const char launchers_line[] =
    "^(\\[[\\w.-]+:\\d+\\] (\\*\\*\\*|\\[ ?\\d+\\]|Signal|Failing at|Associated errno|\\d+ more "
    "process|"
    "Set MCA|PMIX ERROR)|\\[(proxy|mpiexec)\\b|s(run|lurmstepd\\S*): |Abort\\(\\d+\\) on node|"
    "application called MPI_Abort|YOUR APPLICATION TERMINATED|This typically refers to|"
    "Please see the FAQ page).*";

static const char death[] =
    "process rank \\d+ with PID \\d+ on node \\S+ exited on\\s+(signal[^.]*)|"
    "EXIT STRING: (.*signal \\d+\\))|^srun: error: \\S+ (task \\d+: "
    "(?!Exited|Terminated|Killed).*)";

static GRegex *compile(const char *pattern, GRegexCompileFlags flags)
{
    return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE | flags, 0, NULL);
}

/* Returns the last group of the first match, with its blanks evened out; or NULL. */
static char *find(const char *pattern, GRegexCompileFlags flags, const char *text)
{
    g_autoptr(GRegex) regex = compile(pattern, flags), blanks = compile("\\s+", 0);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, text, 0, &match))
        return NULL;
    g_autofree char *found = g_match_info_fetch(match, g_match_info_get_match_count(match) - 1);
    return g_strstrip(g_regex_replace_literal(blanks, found, -1, 0, " ", 0, NULL));
}

static char *last_line(char *text)
{
    const char *line_end = strrchr(g_strchomp(text), '\n');
    return g_strchug(g_strdup(line_end ? line_end : text));
}

static char *choose(char *text)
{
    g_autofree char *signalled = find(death, 0, text);
    if (signalled)
        return g_strconcat("a rank died: ", signalled, NULL);
    g_autoptr(GRegex) boxes = compile(box, G_REGEX_DOTALL), lines = compile(launchers_line, 0);
    g_autofree char *unboxed = g_regex_replace_literal(boxes, text, -1, 0, "", 0, NULL);
    g_autofree char *own = g_regex_replace_literal(lines, unboxed, -1, 0, "", 0, NULL);
    if (*g_strchomp(own))
        return last_line(own);
    /* Every failure begins with the box about the "primary job". */
    char *sentence =
        find("^-{74}\n(?!Primary job|-|a non-zero)(.+?)(?:[.:]\\s|\n-{74})", G_REGEX_DOTALL, text);
    return sentence ? sentence : last_line(text);
}

char *last_words_of(const Excerpt *output)
{
    g_autoptr(GString) raw = excerpt_text(output);
    g_autofree char *text = text_printable(raw->str, (gssize)raw->len);
    g_autofree char *words = choose(text);
    return text_cap(words, MOST_BYTES);
}
