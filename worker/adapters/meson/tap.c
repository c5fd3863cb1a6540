#include "worker/adapters/meson/tap.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    long planned; /* -1 until the plan is seen. */
    long tests, skips;
    bool plan_is_late;
    char *failure, *fault, *skip;
} Tap;

static void keep_first(char **field, const char *text)
{
    if (!*field)
        *field = g_strdup(text);
}

static bool has_directive(const char *line, const char *directive)
{
    const char *hash = strchr(line, '#');
    return hash && g_ascii_strncasecmp(hash + 1 + strspn(hash + 1, " \t"), directive,
                                       strlen(directive)) == 0;
}

static void take_test(Tap *tap, const char *line, bool ok)
{
    tap->tests++;
    if (tap->plan_is_late)
        keep_first(&tap->fault, "a test follows a plan that came after others");
    if (ok && has_directive(line, "skip")) {
        tap->skips++;
        keep_first(&tap->skip, line);
    } else if (ok == has_directive(line, "todo")) {
        keep_first(&tap->failure, line);
    }
}

static void take_line(Tap *tap, const char *line)
{
    if (g_str_has_prefix(line, "ok") || g_str_has_prefix(line, "not ok")) {
        take_test(tap, line, *line == 'o');
    } else if (g_str_has_prefix(line, "Bail out!")) {
        keep_first(&tap->fault, line);
    } else if (g_str_has_prefix(line, "1..") && g_ascii_isdigit(line[3])) {
        if (tap->planned >= 0)
            keep_first(&tap->fault, "it has more than one plan");
        tap->planned = strtol(line + 3, NULL, 10);
        tap->plan_is_late = tap->tests > 0;
        if (tap->planned == 0)
            keep_first(&tap->skip, line);
    }
}

Tf__Outcome tap_judge(FILE *stream, char **why)
{
    Tap tap = {.planned = -1};
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stream) >= 0;)
        take_line(&tap, g_strchomp(line));
    free(line);
    if (!tap.fault && tap.planned >= 0 && tap.planned != tap.tests)
        tap.fault = g_strdup_printf("it planned %ld tests, and ran %ld", tap.planned, tap.tests);

    Tf__Outcome outcome = tap.fault                ? TF__OUTCOME__ERROR
                          : tap.failure            ? TF__OUTCOME__FAILED
                          : tap.skips == tap.tests ? TF__OUTCOME__SKIPPED
                                                   : TF__OUTCOME__PASSED;
    *why = g_strdup(tap.fault ? tap.fault : tap.failure ? tap.failure : tap.skip);
    g_free(tap.fault);
    g_free(tap.failure);
    g_free(tap.skip);
    return outcome;
}
