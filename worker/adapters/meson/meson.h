/* meson.h - runs the tests of a Meson build folder, as "meson test" would.
 *
 * While the run is planned, ask.py has Meson build what its tests need and say how it would start
 * each. Every test becomes a suite, whose process is started without Meson. Its status decides its
 * outcome or, with tap.h, what it prints. The room knows nothing of other adapters.
 */
#pragma once

#include "worker/task/adapter.h"

extern const Adapter meson_adapter;
