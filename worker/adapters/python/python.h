/* python.h - runs unittest and pytest suites, PyTorch's among them.
 *
 * The work inside a Python process is done by the agent (worker/agent), which agent.h unpacks and
 * starts. While rank 0 plans, discover.h asks the agent for the suites. On each worker, host.h
 * keeps the templates (templates.h): interpreters that have done the slow imports, and from which
 * suites are forked. python.c then holds one task's conversation with its agent, over pipes.h and
 * in the format of protocol.h. Only the agent knows how a test is found and run.
 */
#pragma once

#include "worker/task/adapter.h"

extern const Adapter python_adapter;
