#include "proto/transport/wire.h"

#include "configured.h"
#include "proto/util/error.h"

#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(OPEN_MPI)
#define SRUN_FLAG "--mpi=pmix"
#elif defined(CRAY_MPICH_VERSION)
#define SRUN_FLAG "--mpi=cray_shasta"
#else
#define SRUN_FLAG "--mpi=pmi2"
#endif
#define LAUNCH_ADVICE                                                                              \
    "use \"srun " SRUN_FLAG                                                                        \
    "\" (\"srun --mpi=list\" shows the choices), or the mpirun of the MPI "                        \
    "that \"testfan --version\" names"

enum {
    TAG = 1,
    EXIT_PATIENCE_S = 10,
    PROBES_PER_POLL = 4096,     /* The event loop has other things to do. */
    URGENT_US = G_USEC_PER_SEC, /* An older transfer is to a dead rank, and not worth hurrying. */
};

typedef struct {
    MPI_Request request;
    GByteArray *batch;
} Transfer;

typedef struct {
    GQueue sending, receiving; /* Of Transfer, oldest first. */
    bool broken;
} Peer;

struct Wire {
    int rank, size;
    Peer *peers;
    bool probe_by_name;
    int64_t last_transfer_us;
};

static volatile sig_atomic_t exit_status;

static void exit_now(int signal G_GNUC_UNUSED)
{
    _exit(exit_status);
}

static void exit_if_this_hangs(int status)
{
    fflush(NULL);
    exit_status = status;
    signal(SIGALRM, exit_now);
    alarm(EXIT_PATIENCE_S);
}

/* Cray's MPI_Init aborts if GPU support is asked of a program that lacks its GTL library, or if a
 * card is to be chosen for a rank that spans the node. A toolchain's OPAL_PREFIX would have
 * our Open MPI load the plugins of another. Those settings are meant for the tests, so they are
 * changed only for this call. Replacing a value is safe even once MPI has threads. */
static void init(void)
{
    static const char *const ours[][2] = {{"MPICH_GPU_SUPPORT_ENABLED", "0"},
                                          {"MPICH_OFI_NIC_POLICY", "BLOCK"},
                                          {"OPAL_PREFIX", BUILT_OPAL_PREFIX}};
    char *users[G_N_ELEMENTS(ours)];
    for (size_t i = 0; i < G_N_ELEMENTS(ours); i++)
        if ((users[i] = g_strdup(g_getenv(ours[i][0]))))
            g_setenv(ours[i][0], ours[i][1], true);
    int threads;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threads);
    for (size_t i = 0; i < G_N_ELEMENTS(ours); i++) {
        if (users[i])
            g_setenv(ours[i][0], users[i], true);
        g_free(users[i]);
    }
}

/* Under the wrong --mpi, MPI_Init ends the process without a word on the cure. So a child stands
 * by, and gives that if the process dies before it can write to the pipe. */
static void init_with_witness(void)
{
    static const char advice[] = "testfan: MPI did not start; " LAUNCH_ADVICE "\n";
    int ends[2];
    char byte = 0;
    pid_t witness = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (witness == 0) {
        close(ends[1]);
        _exit(read(ends[0], &byte, 1) == 0 && write(STDERR_FILENO, advice, sizeof advice - 1));
    }
    init();
    if (witness > 0 && write(ends[1], &byte, 1) == 1) {
        waitpid(witness, NULL, 0);
        close(ends[0]);
        close(ends[1]);
    }
}

Wire *wire_open(const Launcher *launcher, GError **error)
{
    int rank = 0, size = 1;
    if (launcher->has_pmi) {
        if (launcher->srun && launcher->rank == 0)
            init_with_witness();
        else
            init();
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
    }
    if (size == 1 && launcher->size > 1) {
        if (launcher->has_pmi)
            MPI_Finalize();
        fail(error, "%d processes were started, but each would be rank 0; " LAUNCH_ADVICE,
             launcher->size);
        return NULL;
    }
    Wire *wire = g_new(Wire, 1);
    *wire = (Wire){.rank = rank, .size = size, .peers = g_new0(Peer, size)};
    return wire;
}

int wire_rank(const Wire *wire)
{
    return wire->rank;
}

int wire_size(const Wire *wire)
{
    return wire->size;
}

static Transfer *begin(Wire *wire, GQueue *queue, GByteArray *batch)
{
    Transfer *transfer = g_new(Transfer, 1);
    *transfer = (Transfer){MPI_REQUEST_NULL, batch};
    g_queue_push_tail(queue, transfer);
    wire->last_transfer_us = g_get_monotonic_time();
    return transfer;
}

static void end(GQueue *queue)
{
    g_autofree Transfer *transfer = g_queue_pop_head(queue);
    g_byte_array_unref(transfer->batch);
}

void wire_send(Wire *wire, int rank, GByteArray *batch)
{
    Peer *peer = &wire->peers[rank];
    if (peer->broken) {
        g_byte_array_unref(batch);
        return;
    }
    Transfer *transfer = begin(wire, &peer->sending, batch);
    peer->broken = MPI_Isend(batch->data, (int)batch->len, MPI_BYTE, rank, TAG, MPI_COMM_WORLD,
                             &transfer->request) != MPI_SUCCESS;
}

/* Begins to receive what has arrived from `source`. False if MPI refuses to look. */
static bool probe(Wire *wire, int source)
{
    /* Open MPI's first probe misses a message that has arrived, and its second finds it. */
    for (int misses = 0, probes = 0; misses < 2 && probes < PROBES_PER_POLL; probes++) {
        int found, bytes;
        MPI_Status status;
        if (MPI_Iprobe(source, TAG, MPI_COMM_WORLD, &found, &status) != MPI_SUCCESS)
            return false;
        misses = found ? 0 : misses + 1;
        if (!found)
            continue;
        MPI_Get_count(&status, MPI_BYTE, &bytes);
        GByteArray *batch = g_byte_array_set_size(g_byte_array_new(), (guint)bytes);
        Peer *peer = &wire->peers[status.MPI_SOURCE];
        peer->broken |=
            MPI_Irecv(batch->data, bytes, MPI_BYTE, status.MPI_SOURCE, TAG, MPI_COMM_WORLD,
                      &begin(wire, &peer->receiving, batch)->request) != MPI_SUCCESS;
    }
    return true;
}

static Transfer *oldest_if_done(Peer *peer, GQueue *queue)
{
    Transfer *transfer = g_queue_peek_head(queue);
    int done = 0;
    if (transfer && !peer->broken)
        peer->broken = MPI_Test(&transfer->request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS;
    return done && !peer->broken ? transfer : NULL;
}

bool wire_poll(Wire *wire, WireReceiveFn receive, void *data)
{
    /* Under ULFM, once a rank has died, a probe of any source always fails. */
    if (!wire->probe_by_name)
        wire->probe_by_name = !probe(wire, MPI_ANY_SOURCE);

    bool under_way = false;
    int talkers = wire->rank == 0 ? wire->size : 1;
    for (int rank = 0; rank < talkers; rank++) {
        Peer *peer = &wire->peers[rank];
        if (wire->probe_by_name && !peer->broken && !probe(wire, rank))
            peer->broken = true;
        while (oldest_if_done(peer, &peer->sending))
            end(&peer->sending);
        for (Transfer *transfer; (transfer = oldest_if_done(peer, &peer->receiving));) {
            receive(rank, transfer->batch, data);
            end(&peer->receiving);
        }
        under_way |= peer->sending.length > 0 || peer->receiving.length > 0;
    }
    return under_way && g_get_monotonic_time() - wire->last_transfer_us < URGENT_US;
}

static void discard(int rank G_GNUC_UNUSED, const GByteArray *batch G_GNUC_UNUSED,
                    void *data G_GNUC_UNUSED)
{
}

void wire_close(Wire *wire, int status)
{
    exit_if_this_hangs(status);
    while (wire_poll(wire, discard, NULL))
        g_usleep(1000);
    MPI_Finalize();
    alarm(0);
    for (int rank = 0; rank < wire->size; rank++) {
        while (wire->peers[rank].sending.length > 0)
            end(&wire->peers[rank].sending);
        while (wire->peers[rank].receiving.length > 0)
            end(&wire->peers[rank].receiving);
    }
    g_free(wire->peers);
    g_free(wire);
}

void wire_abort(int status)
{
    exit_if_this_hangs(status);
    MPI_Abort(MPI_COMM_WORLD, status);
    _exit(status);
}

const char *wire_srun_flag(void)
{
    return SRUN_FLAG;
}

void wire_add_mpiexec_options(GPtrArray *words, const char *hosts, const char *const *variables)
{
#if defined(OPEN_MPI)
    const char *options[] = {"--host", hosts, "--map-by", "ppr:1:node", "--bind-to", "none"};
    const char *export = "-x";
#elif defined(CRAY_MPICH_VERSION)
    const char *options[] = {"--hosts", hosts, "--ppn", "1", "--cpu-bind", "none"};
    const char *export = NULL; /* It passes all variables on, as Hydra does. */
#else
    const char *options[] = {"-hosts", hosts, "-ppn", "1"};
    const char *export = NULL;
#endif
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        g_ptr_array_add(words, g_strdup(options[i]));
    for (; export && *variables; variables++) {
        g_ptr_array_add(words, g_strdup(export));
        g_ptr_array_add(words, g_strdup(*variables));
    }
}

char *wire_library(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    MPI_Get_library_version(text, &length);
    g_autoptr(GRegex) blanks = g_regex_new("( Version:)?\\s+", 0, 0, NULL);
    return g_regex_replace_literal(blanks, text, (gssize)strcspn(text, ",\n"), 0, " ", 0, NULL);
}
