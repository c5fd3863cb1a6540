/* shortcuts.h - works out which shortcuts each attempt of one process takes.
 *
 * The reference is a fresh process that runs the whole list in order, under the project's own
 * framework. Tests are named by their index in the run's list, and a result is a set of
 * Tf__Shortcut. REORDERED never comes without SPLIT.
 */
#pragma once

#include "proto/message.h"

typedef struct Shortcuts Shortcuts;

/* Whether no process would run this test, so that it is not missed before a later one. */
typedef bool (*LeftOutFn)(uint32_t index, void *data);

Shortcuts *shortcuts_new(const Tf__Suite *suite, LeftOutFn is_left_out, void *data);
void shortcuts_free(Shortcuts *shortcuts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shortcuts, shortcuts_free)

/* Forgets the last process. */
void shortcuts_start_process(Shortcuts *shortcuts);

/* Those of TEMPLATE and FRAMEWORK that the process takes for all its tests. */
void shortcuts_set_common(Shortcuts *shortcuts, uint32_t common);
uint32_t shortcuts_common(const Shortcuts *shortcuts);

/* Tests begin in the order in which they run, and may end in any. */
void shortcuts_begin_test(Shortcuts *shortcuts, uint32_t index);

/* Returns what the attempt took. A test that has not begun, as when its fixture died, does so now,
 * unless it is left out. */
uint32_t shortcuts_end_test(Shortcuts *shortcuts, uint32_t index, bool failed);
