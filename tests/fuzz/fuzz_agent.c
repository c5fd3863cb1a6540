/* The agent's protocol. The input is cut at each 0xff: pieces go to the events and the output in
 * turn. Whatever they hold, what is delivered keeps the promises of the header. */
#include "worker/adapters/python/protocol.h"

#include <string.h>

typedef struct {
    size_t n_tests, output_bytes;
    bool loaded, broken;
} Seen;

static void check_text(const Seen *seen, const char *text)
{
    g_assert(!seen->broken && g_utf8_validate(text, -1, NULL));
}

static void on_output(void *data, const char *bytes G_GNUC_UNUSED, size_t length)
{
    ((Seen *)data)->output_bytes += length;
}

static void on_command(void *data, const char *whole, const char *prefix, const char *separator)
{
    check_text(data, whole);
    check_text(data, prefix);
    check_text(data, separator);
}

static void on_shortcuts(void *data, uint32_t shortcuts)
{
    g_assert(!((Seen *)data)->broken);
    g_assert(!(shortcuts & ~(TF__SHORTCUT__TEMPLATE | TF__SHORTCUT__FRAMEWORK)));
}

static void on_junit(void *data, const char *path)
{
    check_text(data, path);
}

static void on_teardown(void *data)
{
    g_assert(!((Seen *)data)->broken);
}

static void on_loaded(void *data, const Tf__TestList *list, const char *framework)
{
    Seen *seen = data;
    g_assert(!seen->loaded);
    seen->loaded = true;
    seen->n_tests = list->n_names;
    check_text(seen, framework);
    for (size_t i = 0; i < list->n_names; i++)
        check_text(seen, list->names[i]);
    for (size_t i = 0; i < list->n_alone; i++)
        g_assert(list->alone[i] < list->n_names);
}

static void on_fixture(void *data, uint32_t first, uint32_t count)
{
    g_assert((uint64_t)first + count <= ((Seen *)data)->n_tests);
}

static void on_began(void *data, uint32_t test)
{
    on_fixture(data, test, 1);
}

static void on_fault(void *data, const Tf__Attempt *result)
{
    g_assert(result->outcome < TF__OUTCOME__UNKNOWN);
    check_text(data, result->message);
    check_text(data, result->traceback);
    check_text(data, result->device);
}

static void on_ended(void *data, uint32_t test, const Tf__Attempt *result)
{
    on_began(data, test);
    on_fault(data, result);
}

static void on_done(void *data)
{
    g_assert(((Seen *)data)->loaded);
}

static void on_broken(void *data, const char *reason)
{
    check_text(data, reason);
    ((Seen *)data)->broken = true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const PythonListener listener = {.output = on_output,
                                            .command = on_command,
                                            .shortcuts = on_shortcuts,
                                            .junit = on_junit,
                                            .loaded = on_loaded,
                                            .began = on_began,
                                            .fixture = on_fixture,
                                            .teardown = on_teardown,
                                            .ended = on_ended,
                                            .fault = on_fault,
                                            .done = on_done,
                                            .broken = on_broken};
    Seen seen = {0};
    g_autoptr(PythonProtocol) protocol = python_protocol_new("0123456789abcdef", &listener, &seen);
    size_t output_bytes = 0;
    bool is_output = false;
    for (size_t at = 0; at < size; is_output = !is_output) {
        const uint8_t *cut = memchr(data + at, 0xff, size - at);
        size_t length = cut ? (size_t)(cut - data) - at : size - at;
        if (is_output)
            python_protocol_add_output(protocol, (const char *)data + at, length);
        else
            python_protocol_add_events(protocol, (const char *)data + at, length);
        output_bytes += is_output ? length : 0;
        at += length + 1;
    }
    python_protocol_finish(protocol);

    /* Nothing but whole markers is taken out of the output. */
    g_assert(seen.output_bytes <= output_bytes);
    g_assert((output_bytes - seen.output_bytes) % (1 + PYTHON_TOKEN_LENGTH + 16) == 0);
    return 0;
}
