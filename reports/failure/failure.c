#include "reports/failure/failure.h"

#include "proto/outcome.h"
#include "proto/util/text.h"
#include "reports/failure/signature.h"

#include <string.h>

#define AT_STATEMENT ", at: "

/* A record keeps about this much of a gist. The end of a long message is what varies most. */
enum { RECORDED_BYTES = 200 };

Failure failure_without_cause(const char *test, Tf__Outcome outcome)
{
    return (Failure){.test = test, .outcome = outcome, .message = "", .gist = ""};
}

char *failure_gist(const Tf__Attempt *attempt)
{
    bool wrapper = signature_is_wrapper(attempt->message);
    g_autofree char *inner =
        wrapper || !*attempt->message ? signature_exception(attempt->traceback, wrapper) : NULL;
    g_autofree char *headline = signature_headline(inner ? inner : attempt->message);

    /* pytest fills in the values of a bare assert, and unittest does not. Both have its source. */
    bool is_bare = g_str_has_prefix(headline, "assert ") ||
                   g_str_has_prefix(headline, "AssertionError: assert ");
    const char *cause = is_bare ? "AssertionError" : headline;

    /* The statement is that of the last exception, and the message that of the first failure. */
    bool wants_statement = signature_is_vague(cause) && !wrapper && attempt->failures <= 1;
    g_autofree char *statement = wants_statement ? signature_statement(attempt->traceback) : NULL;
    if (!statement || !strstr(statement, "assert"))
        return text_one_line(cause);
    g_autofree char *gist = g_strconcat(cause, AT_STATEMENT, statement, NULL);
    return text_one_line(gist);
}

/* Whether the signature of `start` begins that of `text`. */
static bool begins_like(const char *text, const char *start, const char *test)
{
    g_autofree char *whole = signature_of(signature_unqualified(text), test, true);
    g_autofree char *part = signature_of(signature_unqualified(start), test, true);
    return g_str_has_prefix(whole, part);
}

/* The gist's first sentence, cut between two words if it is long. A cut inside a path or brackets
 * would change the signature, and is not taken. */
static char *opening(const char *gist, const char *test)
{
    size_t end = signature_first_sentence(gist);
    for (size_t cut = MIN(end, RECORDED_BYTES); cut > 0 && cut >= MIN(end, RECORDED_BYTES / 2);
         cut--) {
        g_autofree char *start = !gist[cut] || gist[cut] == ' ' ? g_strndup(gist, cut) : NULL;
        if (start && (!gist[cut] || begins_like(gist, start, test)))
            return g_steal_pointer(&start);
    }
    return g_strdup(gist);
}

/* Frameworks disagree on which exceptions are errors, so those two outcomes are one. */
static const char *kind_of(const char *outcome)
{
    return strcmp(outcome, outcome_name(TF__OUTCOME__ERROR)) == 0
               ? outcome_name(TF__OUTCOME__FAILED)
               : outcome;
}

static const char *outcome_of(const Failure *failure)
{
    return failure->outcome == TF__OUTCOME__NOT_RUN ? FAILURE_MISSING
                                                    : outcome_name(failure->outcome);
}

/* A log that has only the wrapper does not tell which exception it wraps. */
static char *logged_type(const Failure *failure)
{
    return signature_is_wrapper(failure->gist) ? g_strdup("") : signature_type(failure->gist);
}

void failure_record(const Failure *failure, Tf__KnownFailure *record)
{
    /* One fault of memory ends in SIGSEGV today and in SIGABRT tomorrow, so a crash's message is
     * not recorded. Nor is that of a time-out, which only repeats the limit. */
    bool has_cause =
        failure->outcome == TF__OUTCOME__FAILED || failure->outcome == TF__OUTCOME__ERROR;
    g_autofree char *message = !has_cause          ? NULL
                               : failure->from_log ? logged_type(failure)
                                                   : opening(failure->gist, failure->test);
    message_set(&record->outcome, outcome_of(failure));
    message_set(&record->message, message);
    record->failures = failure->count;
}

static bool message_fits(const char *recorded, const Failure *failure)
{
    /* A user may have cut it anywhere, but status 1 is not the beginning of status 139. */
    bool is_cut = g_str_has_prefix(failure->gist, recorded) &&
                  !g_ascii_isdigit(failure->gist[strlen(recorded)]);
    if (is_cut || begins_like(failure->gist, recorded, failure->test))
        return true;
    if (failure->from_log) {
        g_autofree char *type = logged_type(failure);
        return begins_like(recorded, type, failure->test);
    }
    /* A traceback may not show the statement, and a user may copy the message from a report. */
    g_autofree char *unplaced = g_strconcat(failure->gist, AT_STATEMENT, NULL);
    g_autofree char *headline = signature_headline(failure->message);
    return g_str_has_prefix(recorded, unplaced) || begins_like(headline, recorded, failure->test);
}

static bool cause_fits(const Tf__KnownFailure *record, const Failure *failure)
{
    return strcmp(kind_of(record->outcome), kind_of(outcome_of(failure))) == 0 &&
           message_fits(record->message, failure);
}

bool failure_covers(const Tf__KnownFailure *record, const Failure *failure)
{
    bool has_grown = record->failures > 0 && failure->count > record->failures;
    return !*record->outcome || (!has_grown && cause_fits(record, failure));
}

char *failure_contrast(const Tf__KnownFailure *record, const Failure *failure)
{
    if (cause_fits(record, failure))
        return g_strdup_printf("%u failure%s, not %u", record->failures,
                               text_plural(record->failures), failure->count);
    return g_strconcat(record->outcome, *record->message ? ": " : "", record->message, NULL);
}
