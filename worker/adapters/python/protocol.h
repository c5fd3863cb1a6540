/* protocol.h - reads what the Python agent says. It does no input or output.
 *
 * Events come on a pipe of their own. Each ends with the byte 0x1e, and 0x1f separates its fields:
 *
 *     command WHOLE PREFIX SEPARATOR     how a user would run the suite, and one test of it
 *     shortcuts TEMPLATE FRAMEWORK       1 for each that the process takes, as far as it knows now
 *     junit PATH                         the agent waits for the cases of this file (cases.h)
 *     test NAME [FINGERPRINT]            the next test of the list; the fingerprint is in hex
 *     needs ALONE GPUS_UP_TO             what that test needs, if not what its suite does
 *     loaded FRAMEWORK                   the list is complete
 *     begin TEST
 *     fixture FIRST COUNT                a fixture of these tests is being set up
 *     teardown                           until the next `fixture`, a shared one is being torn down
 *     end TEST OUTCOME MICROSECONDS DEVICE
 *         [STRICT GPUS_WANTED FAILURES SHARED_TEARDOWN LATE_SKIP MESSAGE TRACEBACK]
 *     fault OUTCOME MESSAGE TRACEBACK    something failed outside the tests
 *     done                               the agent has run all that it will
 *
 * The tests' output comes on another pipe. Before it sends events, the agent writes a marker there:
 * a NUL, the token, and in 16 hexadecimal digits how many bytes of events there will then have
 * been. That puts the two streams in order, and a test that imitated it could only misplace output.
 */
#pragma once

#include "proto/message.h"

enum { PYTHON_TOKEN_LENGTH = 16 };

typedef struct PythonProtocol PythonProtocol;

/* What is passed is borrowed. Its text is valid UTF-8, and its indices lie within the list. */
typedef struct {
    void (*output)(void *data, const char *bytes, size_t length);
    void (*command)(void *data, const char *whole, const char *prefix, const char *separator);
    void (*shortcuts)(void *data, uint32_t shortcuts);
    void (*junit)(void *data, const char *path);
    void (*loaded)(void *data, const Tf__TestList *list, const char *framework);
    void (*began)(void *data, uint32_t test);
    void (*fixture)(void *data, uint32_t first, uint32_t count);
    void (*teardown)(void *data);
    void (*ended)(void *data, uint32_t test, const Tf__Attempt *result);
    void (*fault)(void *data, const Tf__Attempt *result);
    void (*done)(void *data);
    /* The events make no sense. No more are delivered, but output is. */
    void (*broken)(void *data, const char *reason);
} PythonListener;

/* `token` has PYTHON_TOKEN_LENGTH letters or digits. `listener` must outlive the protocol. */
PythonProtocol *python_protocol_new(const char *token, const PythonListener *listener, void *data);
void python_protocol_free(PythonProtocol *protocol);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PythonProtocol, python_protocol_free)

/* Stores bytes of the event stream, and returns how many there have been in all. */
uint64_t python_protocol_add_events(PythonProtocol *protocol, const char *bytes, size_t length);

/* Delivers the output, and the stored events that its markers place before or within it. */
void python_protocol_add_output(PythonProtocol *protocol, const char *bytes, size_t length);

/* Delivers the events within the first `bytes` of their stream, whether or not a marker came. */
void python_protocol_deliver(PythonProtocol *protocol, uint64_t bytes);

/* Both streams have ended: delivers all that is left. */
void python_protocol_finish(PythonProtocol *protocol);
