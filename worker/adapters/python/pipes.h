/* pipes.h - the named pipes and the file through which one agent is reached.
 *
 *     events  from the agent, as python_protocol.h describes
 *     queue   to the agent: tests, as four bytes each, the lowest first; PYTHON_FINISH ends them
 *     go      to the agent: a byte lets it go on after a failure
 *     stack   a file, where faulthandler writes
 *
 * They have names so that the agent can open them again after a test has closed its descriptors.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#define PYTHON_FINISH UINT32_MAX

/* A write of this many tests is atomic. */
enum { PYTHON_BATCH = 1024 };

typedef struct PythonPipes PythonPipes;

/* Makes them in the folder, in place of any earlier. `readable` is called when events have come. */
PythonPipes *python_pipes_new(uv_loop_t *loop, const char *folder, void (*readable)(void *data),
                              void *data, GError **error);

/* An agent that still runs notices, and exits. */
void python_pipes_free(PythonPipes *pipes);

/* Returns how many bytes of events it read; zero if there are none now. */
size_t python_pipes_read(PythonPipes *pipes, char *buffer, size_t size);

/* Calls `readable` after a moment and not before, so that quick tests are heard of in batches. */
void python_pipes_rest(PythonPipes *pipes);

/* Queues all of up to PYTHON_BATCH tests or, if the pipe is full, none. */
bool python_pipes_queue(PythonPipes *pipes, const uint32_t *tests, size_t count);

/* Takes up to PYTHON_BATCH tests out of the queue again, and returns how many. The agent reads one
 * at a time, so each test goes either to it or back here. */
size_t python_pipes_unqueue(PythonPipes *pipes, uint32_t *tests);

void python_pipes_go(PythonPipes *pipes);

/* What faulthandler wrote, or NULL. The caller frees it. */
char *python_pipes_stack(const PythonPipes *pipes);
