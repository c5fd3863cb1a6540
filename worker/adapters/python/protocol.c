#include "worker/adapters/python/protocol.h"

#include "proto/outcome.h"
#include "proto/util/limits.h"

#include <string.h>

enum {
    FIELD_END = 0x1f,
    EVENT_END = 0x1e,
    MAX_FIELDS = 12,
    /* The agent caps each text at 64 Ki characters, and a character at six bytes. */
    MAX_EVENT_BYTES = 1 << 20,
    MARKER_DIGITS = 16,
    MARKER_BYTES = 1 + PYTHON_TOKEN_LENGTH + MARKER_DIGITS,
};

struct PythonProtocol {
    const PythonListener *listener;
    void *data;
    char token[PYTHON_TOKEN_LENGTH];

    GString *events; /* Its first `used` bytes have been delivered. */
    size_t used;
    uint64_t delivered; /* Bytes of the whole stream. */
    uint64_t marked;    /* What the latest marker said. */
    bool broken;

    char marker[MARKER_BYTES]; /* The end of the output so far, if a marker may begin there. */
    size_t marker_length;

    Tf__TestList *list; /* NULL once it has been delivered. */
    uint32_t n_tests;
};

typedef struct {
    char *fields[MAX_FIELDS];
    size_t count;
} AgentEvent;

PythonProtocol *python_protocol_new(const char *token, const PythonListener *listener, void *data)
{
    PythonProtocol *protocol = g_new0(PythonProtocol, 1);
    protocol->listener = listener;
    protocol->data = data;
    memcpy(protocol->token, token, PYTHON_TOKEN_LENGTH);
    protocol->events = g_string_new(NULL);
    protocol->list = message_new(&tf__test_list__descriptor);
    return protocol;
}

void python_protocol_free(PythonProtocol *protocol)
{
    g_string_free(protocol->events, TRUE);
    message_free(protocol->list);
    g_free(protocol);
}

static bool read_number(const char *text, uint64_t max, uint64_t *number)
{
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits])
        return false;
    *number = 0;
    for (size_t i = 0; i < digits; i++)
        *number = *number * 10 + (uint64_t)(text[i] - '0');
    return *number <= max;
}

static bool read_test(const PythonProtocol *protocol, const char *text, uint32_t *test)
{
    uint64_t number;
    if (protocol->list || !read_number(text, UINT32_MAX, &number) || number >= protocol->n_tests)
        return false;
    *test = (uint32_t)number;
    return true;
}

static bool on_test(PythonProtocol *protocol, const AgentEvent *event)
{
    guint64 fingerprint = 0;
    if (!protocol->list || event->count < 2 || event->count > 3 ||
        (event->count == 3 &&
         !g_ascii_string_to_unsigned(event->fields[2], 16, 0, G_MAXUINT64, &fingerprint, NULL)))
        return false;
    /* One test past the limit is enough for the task to refuse the list. */
    if (protocol->n_tests > LIMIT_SUITE_TESTS)
        return true;
    MESSAGE_APPEND(protocol->list, names, g_strdup(event->fields[1]));
    MESSAGE_APPEND(protocol->list, fingerprints, fingerprint);
    protocol->n_tests++;
    return true;
}

static bool on_needs(PythonProtocol *protocol, char *const *fields)
{
    Tf__TestList *list = protocol->list;
    uint64_t gpus;
    if (!list || !protocol->n_tests || !read_number(fields[2], UINT8_MAX, &gpus))
        return false;
    if (protocol->n_tests > LIMIT_SUITE_TESTS)
        return true;
    if (g_str_equal(fields[1], "1"))
        MESSAGE_APPEND(list, alone, protocol->n_tests - 1);
    while (gpus && list->n_gpus_up_to < protocol->n_tests)
        MESSAGE_APPEND(list, gpus_up_to, 0);
    if (gpus)
        list->gpus_up_to[protocol->n_tests - 1] = (uint32_t)gpus;
    return true;
}

static bool on_loaded(PythonProtocol *protocol, char *const *fields)
{
    Tf__TestList *list = g_steal_pointer(&protocol->list);
    if (!list)
        return false;
    protocol->listener->loaded(protocol->data, list, fields[1]);
    message_free(list);
    return true;
}

static bool on_shortcuts(PythonProtocol *protocol, char *const *fields)
{
    uint32_t shortcuts = (g_str_equal(fields[1], "1") ? TF__SHORTCUT__TEMPLATE : 0) |
                         (g_str_equal(fields[2], "1") ? TF__SHORTCUT__FRAMEWORK : 0);
    protocol->listener->shortcuts(protocol->data, shortcuts);
    return true;
}

static bool on_begin(PythonProtocol *protocol, char *const *fields)
{
    uint32_t test;
    if (!read_test(protocol, fields[1], &test))
        return false;
    protocol->listener->began(protocol->data, test);
    return true;
}

static bool on_fixture(PythonProtocol *protocol, char *const *fields)
{
    uint32_t first;
    uint64_t count;
    if (!read_test(protocol, fields[1], &first) ||
        !read_number(fields[2], protocol->n_tests - first, &count))
        return false;
    protocol->listener->fixture(protocol->data, first, (uint32_t)count);
    return true;
}

static bool read_outcome(const char *text, Tf__Attempt *result)
{
    return outcome_parse(text, &result->outcome) && result->outcome != TF__OUTCOME__UNKNOWN;
}

static bool on_end(PythonProtocol *protocol, const AgentEvent *event)
{
    char *const *fields = event->fields;
    Tf__Attempt result = TF__ATTEMPT__INIT;
    uint32_t test;
    if (!read_test(protocol, fields[1], &test) || !read_outcome(fields[2], &result) ||
        !read_number(fields[3], INT64_MAX, &result.duration_us))
        return false;
    result.device = fields[4];
    if (event->count == MAX_FIELDS) {
        uint64_t gpus, failures;
        if (!read_number(fields[6], UINT32_MAX, &gpus) ||
            !read_number(fields[7], UINT32_MAX, &failures))
            return false;
        result.strict = g_str_equal(fields[5], "1");
        result.gpus_wanted = (uint32_t)gpus;
        result.failures = (uint32_t)failures;
        result.shared_teardown = g_str_equal(fields[8], "1");
        result.late_skip = g_str_equal(fields[9], "1");
        result.message = fields[10];
        result.traceback = fields[11];
    }
    protocol->listener->ended(protocol->data, test, &result);
    return true;
}

static bool on_fault(PythonProtocol *protocol, char *const *fields)
{
    Tf__Attempt result = TF__ATTEMPT__INIT;
    if (!read_outcome(fields[1], &result))
        return false;
    result.message = fields[2];
    result.traceback = fields[3];
    protocol->listener->fault(protocol->data, &result);
    return true;
}

static bool is(const AgentEvent *event, const char *kind, size_t count)
{
    return event->count == count && strcmp(event->fields[0], kind) == 0;
}

static bool dispatch(PythonProtocol *protocol, const AgentEvent *event)
{
    char *const *fields = event->fields;
    if (is(event, "begin", 2))
        return on_begin(protocol, fields);
    if (is(event, "end", 5) || is(event, "end", MAX_FIELDS))
        return on_end(protocol, event);
    if (g_str_equal(fields[0], "test"))
        return on_test(protocol, event);
    if (is(event, "needs", 3))
        return on_needs(protocol, fields);
    if (is(event, "loaded", 2))
        return on_loaded(protocol, fields);
    if (is(event, "shortcuts", 3))
        return on_shortcuts(protocol, fields);
    if (is(event, "fixture", 3))
        return on_fixture(protocol, fields);
    if (is(event, "fault", 4))
        return on_fault(protocol, fields);
    if (is(event, "command", 4))
        protocol->listener->command(protocol->data, fields[1], fields[2], fields[3]);
    else if (is(event, "junit", 2) && protocol->list)
        protocol->listener->junit(protocol->data, fields[1]);
    else if (is(event, "teardown", 1) && !protocol->list)
        protocol->listener->teardown(protocol->data);
    else if (is(event, "done", 1) && !protocol->list)
        protocol->listener->done(protocol->data);
    else
        return false;
    return true;
}

/* Cuts the text up in place. */
static bool split(char *text, size_t length, AgentEvent *event)
{
    if (!g_utf8_validate(text, (gssize)length, NULL))
        return false;
    text[length] = '\0';
    for (event->count = 0; text && event->count < MAX_FIELDS; event->count++) {
        event->fields[event->count] = text;
        text = strchr(text, FIELD_END);
        if (text)
            *text++ = '\0';
    }
    return !text;
}

static void give_up(PythonProtocol *protocol, const char *reason)
{
    protocol->broken = true;
    protocol->listener->broken(protocol->data, reason);
}

void python_protocol_deliver(PythonProtocol *protocol, uint64_t bytes)
{
    while (!protocol->broken && protocol->delivered < bytes) {
        char *start = protocol->events->str + protocol->used;
        size_t available = MIN(protocol->events->len - protocol->used, bytes - protocol->delivered);
        const char *end = memchr(start, EVENT_END, available);
        size_t length = end ? (size_t)(end - start) : available;
        if (length > MAX_EVENT_BYTES) {
            give_up(protocol, "an event is too long");
            return;
        }
        if (!end)
            return;
        protocol->used += length + 1;
        protocol->delivered += length + 1;
        AgentEvent event;
        if (!split(start, length, &event) || !dispatch(protocol, &event))
            give_up(protocol, "an event is malformed");
    }
}

uint64_t python_protocol_add_events(PythonProtocol *protocol, const char *bytes, size_t length)
{
    if (!protocol->broken) {
        g_string_erase(protocol->events, 0, (gssize)protocol->used);
        protocol->used = 0;
        g_string_append_len(protocol->events, bytes, (gssize)length);
    }
    return protocol->delivered + protocol->events->len - protocol->used;
}

static void pass_on(PythonProtocol *protocol, const char *bytes, size_t length)
{
    if (length == 0)
        return;
    /* The latest marker may have come before its events did. */
    python_protocol_deliver(protocol, protocol->marked);
    protocol->listener->output(protocol->data, bytes, length);
}

static void release_marker(PythonProtocol *protocol)
{
    pass_on(protocol, protocol->marker, protocol->marker_length);
    protocol->marker_length = 0;
}

static bool continues_marker(const PythonProtocol *protocol, char byte)
{
    size_t at = protocol->marker_length;
    return at <= PYTHON_TOKEN_LENGTH ? byte == protocol->token[at - 1] : g_ascii_isxdigit(byte);
}

static void obey_marker(PythonProtocol *protocol)
{
    protocol->marked = 0;
    for (size_t at = MARKER_BYTES - MARKER_DIGITS; at < MARKER_BYTES; at++)
        protocol->marked =
            protocol->marked << 4 | (uint64_t)g_ascii_xdigit_value(protocol->marker[at]);
    protocol->marker_length = 0;
    python_protocol_deliver(protocol, protocol->marked);
}

/* Where a marker may begin, or `end`. It looks past the NUL so that a flood of them stays cheap. */
static const char *find_marker(const PythonProtocol *protocol, const char *bytes, const char *end)
{
    const char start[] = {'\0', protocol->token[0]};
    const char *found = memmem(bytes, (size_t)(end - bytes), start, sizeof start);
    if (found)
        return found;
    return end[-1] == '\0' ? end - 1 : end;
}

void python_protocol_add_output(PythonProtocol *protocol, const char *bytes, size_t length)
{
    const char *end = bytes + length;
    while (bytes < end) {
        if (protocol->marker_length == 0) {
            const char *start = find_marker(protocol, bytes, end);
            pass_on(protocol, bytes, (size_t)(start - bytes));
            if (start == end)
                return;
            bytes = start;
        } else if (!continues_marker(protocol, *bytes)) {
            release_marker(protocol);
            continue;
        }
        protocol->marker[protocol->marker_length++] = *bytes++;
        if (protocol->marker_length == MARKER_BYTES)
            obey_marker(protocol);
    }
}

void python_protocol_finish(PythonProtocol *protocol)
{
    release_marker(protocol);
    python_protocol_deliver(protocol, UINT64_MAX);
}
