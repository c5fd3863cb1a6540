#include "proto/transport/uplink.h"

#include "proto/util/console.h"
#include "proto/util/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FIELDS = 5,       /* After the token, between tabs: kind, number, mark, node and text. */
    NAME_BYTES = 200, /* srun may cut a line of more than 1 KiB in two. */
    /* A test waits this long for its name to get out. That is ample if anybody reads. */
    RUNNING_PATIENCE_MS = 100,
};

static struct {
    Tf__Step *step;
    const char *node;
    pid_t witness;
    int lifeline;
} uplink;

static uint64_t hash(const char *name)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_MD5, name, -1);
    digest[8] = '\0';
    return g_ascii_strtoull(digest, NULL, 16) | 1;
}

uint64_t uplink_mark(const char *suite, const char *test)
{
    return hash(suite) << 32 | (test ? hash(test) : 0);
}

uint64_t uplink_mark_of_load(uint64_t mark)
{
    return mark >> 32 << 32;
}

char *uplink_pack(const Tf__Step *step)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    message_append_packed(bytes, step);
    return g_base64_encode(bytes->data, bytes->len);
}

static Tf__Step *unpack(const char *text)
{
    size_t length, position = 0;
    g_autofree uint8_t *bytes = g_base64_decode(text, &length);
    return message_next_packed(&tf__step__descriptor, bytes, length, &position);
}

static char *spell(UplinkNews news)
{
    g_autofree char *node = g_strescape(uplink.node, NULL), *text = g_strescape(news.text, NULL);
    return g_strdup_printf("%s%d\t%" PRIu64 "\t%" PRIu64 "\t%s\t%s\n", uplink.step->token,
                           news.kind, news.number, news.mark, node, text);
}

bool uplink_parse(const Tf__Step *step, const char *line, UplinkNews *news, char ***parts)
{
    const char *token = strstr(line, step->token); /* A launcher may put a label before it. */
    char **fields = *parts = g_strsplit(token ? token + strlen(step->token) : "", "\t", FIELDS);
    if (g_strv_length(fields) != FIELDS)
        return false;
    for (char **field = fields; *field; field++) {
        g_autofree char *escaped = *field;
        *field = g_strcompress(escaped);
    }
    *news = (UplinkNews){.kind = (UplinkKind)g_ascii_strtoull(fields[0], NULL, 10),
                         .number = g_ascii_strtoull(fields[1], NULL, 10),
                         .mark = g_ascii_strtoull(fields[2], NULL, 10),
                         .node = fields[3],
                         .text = fields[4]};
    return true;
}

/* Launchers do not say in any common form which rank died first. */
static void start_witness(void)
{
    g_autofree char *line = spell((UplinkNews){.kind = UPLINK_DIED, .text = ""});
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    uplink.witness = fork();
    if (uplink.witness == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        close(ends[1]);
        _exit(read(ends[0], &(char){0}, 1) == 0 && write(STDERR_FILENO, line, strlen(line)) < 0);
    }
    close(ends[0]);
    uplink.lifeline = ends[1];
}

void uplink_open(const char *node)
{
    const char *packed = g_getenv(UPLINK_VARIABLE);
    uplink.node = node;
    uplink.step = packed ? unpack(packed) : NULL;
    if (uplink.step)
        start_witness();
}

void uplink_close(void)
{
    if (uplink.witness > 0 && write(uplink.lifeline, "", 1) == 1)
        TEMP_FAILURE_RETRY(waitpid(uplink.witness, NULL, 0));
    uplink.witness = 0;
}

const Tf__Step *uplink_step(void)
{
    return uplink.step;
}

static void say(UplinkNews news)
{
    g_autofree char *line = spell(news);
    console_printf("%s", line);
}

void uplink_say(UplinkKind kind, uint64_t number, const char *text)
{
    if (uplink.step)
        say((UplinkNews){.kind = kind, .number = number, .text = text});
}

bool uplink_is_watching(void)
{
    return uplink.step && uplink.step->watch;
}

void uplink_say_running(uint32_t task, const char *suite, const char *test)
{
    if (!uplink_is_watching())
        return;
    g_autofree char *name = !suite ? g_strdup("")
                            : test ? g_strconcat(suite, "::", test, NULL)
                                   : g_strconcat("the load of ", suite, NULL);
    g_autofree char *text = text_cap(name, NAME_BYTES);
    say((UplinkNews){.kind = UPLINK_RUNNING,
                     .number = task,
                     .mark = suite ? uplink_mark(suite, test) : 0,
                     .text = text});
    console_wait(RUNNING_PATIENCE_MS);
}

static bool is_among(const uint64_t *marks, size_t count, const char *suite, const char *test)
{
    uint64_t mark = count ? uplink_mark(suite, test) : 0;
    for (size_t i = 0; i < count; i++)
        if (marks[i] == mark)
            return true;
    return false;
}

bool uplink_is_suspect(const char *suite, const char *test)
{
    return uplink.step && is_among(uplink.step->suspects, uplink.step->n_suspects, suite, test);
}

bool uplink_is_killer(const char *suite, const char *test)
{
    return uplink.step && is_among(uplink.step->killers, uplink.step->n_killers, suite, test);
}
