#include "reports/read/log/unittest.h"

#include "proto/util/limits.h"
#include "reports/read/results/names.h"
#include "reports/read/text/pattern.h"

#include <string.h>

typedef struct {
    char *suite, *name;
    bool is_fixture;
    const char *rest; /* What follows it on its line. */
} Id;

static void id_clear(Id *id)
{
    g_free(id->suite);
    g_free(id->name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Id, id_clear)

static bool is_dotted_name(const char *text, const char *end)
{
    for (const char *c = text; c < end; c++)
        if (!g_ascii_isalnum(*c) && !strchr("_.<>-", *c) && (guchar)*c < 0x80)
            return false;
    return end > text && !g_ascii_isdigit(*text);
}

/* Reads "test_pad (nn.test_conv.TestConv)", to which Python 3.11 adds the function again. */
static bool parse_id(const char *text, Id *id)
{
    size_t length = strcspn(text, " ");
    const char *place = after_prefix(text + length, " (");
    const char *end = place ? strchr(place, ')') : NULL;
    if (!end || length == 0 || end - text > LIMIT_NAME_BYTES)
        return false;
    id->rest = end + 1;
    if ((size_t)(end - place) > length && *(end - length - 1) == '.' &&
        memcmp(end - length, text, length) == 0)
        end -= length + 1;
    id->is_fixture = after_prefix(text, "setUp") || after_prefix(text, "tearDown");
    if (!is_dotted_name(place, end) || (!id->is_fixture && !memchr(place, '.', end - place)))
        return false;

    g_autofree char *function = g_strndup(text, length);
    g_autofree char *dotted = g_strndup(place, end - place);
    g_autofree char *classes = NULL;
    if (after_prefix(dotted, "unittest.loader.")) {
        id->suite = g_strdelimit(g_steal_pointer(&function), ".", '/');
        id->name = g_strdup(LOAD_TEST_NAME);
        return true;
    }
    names_split_dotted(dotted, &id->suite, &classes);
    id->name = names_test(classes, function);
    /* A build prints such lines too: "ERROR: undefined (solver.o)". */
    return *classes || id->is_fixture || after_prefix(function, "test");
}

typedef struct {
    Tf__Outcome outcome;
    const char *rest; /* A skip's reason, or xmlrunner's time. */
} Word;

static bool parse_word(const char *text, Word *word)
{
    static const struct {
        const char *text;
        Tf__Outcome outcome;
    } words[] = {
        {"ok", TF__OUTCOME__PASSED},
        {"FAIL", TF__OUTCOME__FAILED},
        {"ERROR", TF__OUTCOME__ERROR},
        {"skipped", TF__OUTCOME__SKIPPED},
        {"skip", TF__OUTCOME__SKIPPED},
        {"expected failure", TF__OUTCOME__XFAILED},
        {"unexpected success", TF__OUTCOME__XPASSED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        const char *rest = after_prefix(text, words[i].text);
        if (!rest)
            continue;
        *word = (Word){words[i].outcome, rest};
        bool is_timed = after_prefix(rest, " (") && g_ascii_isdigit(rest[2]);
        bool has_reason = word->outcome == TF__OUTCOME__SKIPPED &&
                          (after_prefix(rest, " '") || after_prefix(rest, " \"") || *rest == ':');
        if (*rest == '\0' || is_timed || has_reason)
            return true;
    }
    return false;
}

/* A word stands alone, or behind the dots that end the test's description. */
static bool find_word(const char *text, Word *word)
{
    const char *dots = strstr(text, "... ");
    return parse_word(text, word) || (dots && parse_word(dots + 4, word));
}

static void report(Sitting *sitting, SittingTest test, Word word)
{
    /* PyTorch 1.x retried within unittest, and passed a success off as an unexpected one. */
    if (test.test->retrying && word.outcome == TF__OUTCOME__XPASSED)
        word.outcome = TF__OUTCOME__PASSED;
    Tf__Attempt *attempt = sitting_report(sitting, test, word.outcome);
    if (attempt && after_prefix(word.rest, " (")) {
        attempt->duration_us = parse_seconds_as_us(word.rest + 2);
    } else if (attempt && *word.rest) {
        g_autofree char *reason = g_strdup(word.rest + 2);
        size_t length = strlen(reason);
        if (length > 0 && reason[length - 1] == word.rest[1])
            reason[length - 1] = '\0';
        attempt_set_message(attempt, reason);
    }
}

/* The "ok" of a test that printed no line end is known for one only when the next thing starts. */
static void end_running(Sitting *sitting)
{
    const SittingTest *running = sitting_latest(sitting);
    const GString *noise = sitting->noise.text;
    if (running && noise && g_str_has_suffix(g_strchomp(noise->str), "ok"))
        report(sitting, *running, (Word){TF__OUTCOME__PASSED, ""});
    excerpt_clear(&sitting->noise);
}

static bool read_start(Ledger *ledger, const char *text, const char **rest)
{
    g_auto(Id) id = {0};
    if (!parse_id(text, &id))
        return false;
    const char *dots = strstr(id.rest, " ...");
    bool is_subtest = dots && (after_prefix(id.rest, " (") || after_prefix(id.rest, " ["));
    bool has_docstring = (*id.rest == '\0' || dots) && after_prefix(text, "test");
    if (dots != id.rest && !is_subtest && !has_docstring)
        return false;

    Sitting *sitting = ledger_sitting(ledger, FRAMEWORK_UNITTEST);
    if (sitting->detail)
        return false;
    end_running(sitting);
    sitting->repeats.of[TF__OUTCOME__SKIPPED] +=
        (id.is_fixture || is_subtest) && strstr(id.rest, "... skipped");
    if (id.is_fixture)
        return true; /* Its error is told at length, later. */
    SittingTest test = sitting_test(sitting, id.suite, id.name);
    sitting_start(sitting, test);
    ledger->marks = 0;
    ledger->dangling = false;

    Word word;
    const char *after = dots ? after_blanks(dots + 4) : "";
    if (!parse_word(after, &word))
        *rest = *after ? after : NULL;
    else if (!is_subtest && outcome_fails(word.outcome, false) && !*word.rest)
        sitting_suspect(sitting, test, word.outcome);
    else if (!is_subtest || outcome_fails(word.outcome, false))
        report(sitting, test, word);
    return true;
}

static bool read_heading(Ledger *ledger, const char *text)
{
    static Pattern heading =
        PATTERN(": ", "^(FAIL|ERROR|UNEXPECTED SUCCESS)(?: \\[([\\d.]+)s\\])?: (?=\\S+ \\()");
    g_auto(GStrv) groups = strchr("FEU", *text) ? pattern_match(&heading, text) : NULL;
    g_auto(Id) id = {0};
    if (!groups || !parse_id(text + strlen(groups[0]), &id))
        return false;
    Tf__Outcome outcome = *text == 'F'   ? TF__OUTCOME__FAILED
                          : *text == 'E' ? TF__OUTCOME__ERROR
                                         : TF__OUTCOME__XPASSED;

    Sitting *sitting = ledger_sitting(ledger, FRAMEWORK_UNITTEST);
    end_running(sitting);
    SittingTest test = sitting_test(sitting, id.suite, id.name);
    sitting->fixtures += id.is_fixture && !test.test->reported;
    Tf__Attempt *attempt = sitting_list(sitting, test, outcome);
    if (attempt && *groups[2])
        attempt->duration_us = parse_seconds_as_us(groups[2]);
    sitting_begin_detail(sitting, id.suite, id.name, outcome);
    return true;
}

static bool read_ran(Ledger *ledger, const char *text)
{
    static Pattern ran = PATTERN("^Ran ", "^Ran (\\d+) tests? in ([\\d.]+)s");
    g_auto(GStrv) groups = pattern_match(&ran, text);
    if (!groups)
        return false;
    uint32_t count = parse_count(groups[1]);
    Sitting *sitting = ledger_sitting(ledger, FRAMEWORK_UNITTEST);
    const SittingTest *running = sitting_latest(sitting);
    if (running && !sitting->detail && count < running->suite->tests->len)
        return true; /* A test ran unittest itself. */

    end_running(sitting);
    sitting_end_detail(sitting);
    sitting->size = count - MIN(count, sitting->retries);
    sitting->duration_us = parse_seconds_as_us(groups[2]);
    sitting->started |= !sitting->verbose && ledger->marks >= count;
    sitting->awaits_verdict = true;
    ledger->marks = 0;
    ledger->dangling = false;
    return true;
}

/* The verdict is followed by prose when it was pasted, and by the rest of itself when wrapped. */
static void read_verdict(Sitting *sitting, const char *text)
{
    static Pattern verdict = PATTERN("", "^(?:OK(?! ?\\()|NO TESTS RAN(?! \\()|FAILED$|"
                                         "(?:OK|FAILED|NO TESTS RAN) ?\\(([^)]*)\\))");
    enum { LONGEST = 200 };
    GString *joined = g_string_append(sitting->continuation, text);
    g_auto(GStrv) groups = pattern_match(&verdict, joined->str);
    if (!groups) {
        if (joined->len > LONGEST || !(after_prefix(joined->str, "OK") || joined->str[0] == 'F'))
            g_string_truncate(joined, 0);
        return;
    }
    uint32_t no_total = 0;
    counts_parse(groups[1], &sitting->stated, &no_total);
    if (joined->str[0] == 'F' && counts_total(&sitting->stated) == 0)
        return;
    sitting->closed = true;
    sitting->sessions = 0;
    sitting->awaits_verdict = false;
}

static bool is_rule(const char *text, char character)
{
    size_t length = strspn(text, (char[]){character, '\0'});
    return length >= 60 && text[length] == '\0';
}

static void read_progress(Sitting *sitting, const char *line, const char *text)
{
    static Pattern retry =
        PATTERN(" - num_retries_left: ", " (failed|errored) - num_retries_left: [1-9]");
    const SittingTest *running = sitting_latest(sitting);
    if (!running)
        return;
    SittingTest test = *running;
    Word word;
    if (pattern_test(&retry, text)) {
        sitting_report(sitting, test, TF__OUTCOME__FAILED);
        test.test->retrying = true;
        sitting->retries++;
    } else if (find_word(text, &word) && !outcome_fails(word.outcome, false)) {
        report(sitting, test, word);
    } else if (find_word(text, &word)) {
        sitting_suspect(sitting, test, word.outcome);
    } else if (!is_rule(text, '-') && !is_rule(text, '=')) {
        excerpt_add_line(&sitting->noise, line);
    }
}

/* Without -v there is only a character for each test, among whatever the tests print. */
static void count_marks(Ledger *ledger, const char *text)
{
    static Pattern command =
        PATTERN("python", "^(?:\\S*[$+#%] )?\\S*python[\\d.]* (?:-[a-ln-zA-Z]+ )*"
                          "(?:\\S*?([\\w/]*test[\\w/]*)\\.py|-m ([\\w.]+\\.test_\\w+))(?: |$)");
    size_t count = strspn(text, ".sFExu");
    if (count > 0 && (text[count] == '\0' || memchr(text, '.', count))) {
        ledger->marks += count;
        ledger->dangling |= text[count] == '\0' && count > 1 && memchr(text, '.', count);
    }
    /* Amid pytest's output, a command is PyTorch's advice on how to repeat a test. */
    g_auto(GStrv) groups =
        ledger->in_runner || ledger_current(ledger) ? NULL : pattern_match(&command, text);
    if (groups && !strstr(groups[1], "run_test")) {
        ledger_settle(ledger);
        g_free(ledger->script);
        ledger->script = groups[1][0] == '/'
                             ? g_path_get_basename(groups[1])
                             : g_strdelimit(g_strconcat(groups[1], groups[2], NULL), ".", '/');
    }
}

const char *unittest_read(Ledger *ledger, const char *line)
{
    const char *text = after_blanks(line), *rest = NULL;
    if (read_start(ledger, text, &rest) || read_heading(ledger, text) || read_ran(ledger, text))
        return rest;

    Sitting *sitting = ledger_current(ledger);
    if (!sitting || sitting->framework != FRAMEWORK_UNITTEST)
        count_marks(ledger, text);
    else if (sitting->awaits_verdict)
        read_verdict(sitting, text);
    else if (!sitting->detail)
        read_progress(sitting, line, text);
    else if (!is_rule(text, '-') && !is_rule(text, '='))
        excerpt_add_line(&sitting->detail->traceback, line);
    return NULL;
}
