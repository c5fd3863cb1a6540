/* automake.h - runs the tests of an Automake build folder, as "make check" would.
 *
 * While the run is planned, plan.h has make build what the tests need and list them. Each becomes a
 * suite, which make runs through the project's own rule and driver. So its environment, expected
 * failures and protocol are never interpreted here: the outcomes are those that the driver records.
 * The room knows nothing of other adapters.
 */
#pragma once

#include "worker/task/adapter.h"

extern const Adapter automake_adapter;
