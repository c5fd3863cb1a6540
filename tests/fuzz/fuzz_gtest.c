/* What a GoogleTest binary says. The input is cut at each 0xff: the first piece is its list of
 * tests, and the others go to the stream of events and to the console in turn. This file stands in
 * for the task. Whatever they hold, no test ends twice, and none is left out of a whole batch. */
#include "worker/adapters/gtest/batch.h"
#include "worker/adapters/gtest/list.h"
#include "worker/adapters/gtest/stream.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

enum { MAX_INPUT_BYTES = 16 << 10 }; /* It must fit into the socket. */

struct Task {
    guint n_tests, n_ended;
    bool *ended;
    size_t output_bytes;
};

void task_test_began(Task *task, uint32_t test)
{
    g_assert(test < task->n_tests && !task->ended[test]);
}

void task_test_ended(Task *task, uint32_t test, const Tf__Attempt *result)
{
    task_test_began(task, test);
    g_assert(result->message && result->traceback);
    task->ended[test] = true;
    task->n_ended++;
}

void task_fixture_began(Task *task, uint32_t first, uint32_t count)
{
    g_assert((uint64_t)first + count <= task->n_tests);
}

void task_output(Task *task, const char *bytes G_GNUC_UNUSED, size_t length)
{
    task->output_bytes += length;
}

void task_fault(Task *task G_GNUC_UNUSED, const Tf__Attempt *result)
{
    g_assert(result->outcome == TF__OUTCOME__ERROR && *result->message);
}

void task_set_stack(Task *task G_GNUC_UNUSED, const char *stack)
{
    g_assert(stack);
}

/* One connection serves all inputs, or they would use up the ports. */
static void send_events(const char *bytes, size_t length, GtestBatch *batch)
{
    static GtestStream *stream;
    static int fd;
    if (!stream) {
        stream = gtest_stream_new(uv_default_loop(), NULL, NULL, NULL);
        g_autofree char *flag = gtest_stream_flag(stream);
        uint16_t port = (uint16_t)g_ascii_strtoull(strrchr(flag, ':') + 1, NULL, 10);
        struct sockaddr_in address = {
            .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
        fd = socket(AF_INET, SOCK_STREAM, 0);
        if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
            g_error("cannot connect to the stream");
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    if (write(fd, bytes, length) != (ssize_t)length)
        g_error("cannot write to the stream");
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    gtest_stream_read(stream, lines, false);
    for (guint i = 0; i < lines->len; i++)
        gtest_batch_event(batch, lines->pdata[i]);
}

static const char *piece_end(const char *at, const char *end)
{
    const char *cut = memchr(at, 0xff, end - at);
    return cut ? cut : end;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0 || size > MAX_INPUT_BYTES)
        return 0;
    const char *start = (const char *)data, *end = start + size, *cut = piece_end(start, end);
    g_autofree char *list = g_strndup(start, cut - start);
    g_autoptr(GPtrArray) names = gtest_list_read("/dev/null", list);
    if (!names)
        return 0;
    g_autofree bool *ended = g_new0(bool, names->len);
    Task task = {.n_tests = names->len, .ended = ended};
    g_autoptr(GString) text = g_string_new(NULL);
    GtestConsole console = {.task = &task, .text = text};
    GtestBatch *batch = gtest_batch_new(&task, names, &console);
    for (guint i = 0; i < names->len; i++)
        gtest_batch_add(batch, i);

    size_t printed_bytes = 0;
    for (bool is_events = true; cut < end; is_events = !is_events) {
        start = cut + 1;
        cut = piece_end(start, end);
        if (is_events) {
            send_events(start, cut - start, batch);
            gtest_console_flush(&console, text->len, true);
        } else {
            g_string_append_len(text, start, cut - start);
            printed_bytes += cut - start;
        }
    }
    send_events("\n", 1, batch);
    gtest_console_flush(&console, text->len, false);
    bool is_whole = gtest_batch_finish(batch, &(Exit){.status = (int)(size % 2)}, "/dev/null");
    g_assert(task.output_bytes == printed_bytes && (!is_whole || task.n_ended == task.n_tests));
    gtest_batch_free(batch);
    return 0;
}
