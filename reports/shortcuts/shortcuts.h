/* shortcuts.h - whether a test may owe its outcome to a shortcut, and what its trials showed.
 *
 * A shortcut is a way in which an attempt's conditions differ from those of the project's own
 * runner; proto/plan.proto lists them. A trial runs a test again with other shortcuts. This room
 * reads a settled Run, so that runner/trials, which plans trials, and the reports judge them alike.
 * words.h puts the answers into sentences. docs/design/shortcuts.md has the rules.
 */
#pragma once

#include "reports/model/run.h"

/* Sets of Tf__Shortcut. */
enum {
    SHORTCUTS_OF_ORDER = TF__SHORTCUT__SPLIT | TF__SHORTCUT__REORDERED,
    SHORTCUTS_OF_GPUS = TF__SHORTCUT__FEWER_GPUS | TF__SHORTCUT__SHARED_GPU,
};

/* Whether it is a shortcut to show the suite only some GPUs: no rule has said how many it gets. */
bool shortcuts_may_hide_gpus(const Tf__Needs *needs);

/* Returns a text that is equal for attempts that ended in the same way and for the same reason, in
 * whichever test. The caller frees it. */
char *shortcuts_cause(const RunTest *test, const RunAttempt *attempt);

/* Whether the attempt ended as the test's decisive one did. Two skips do, whatever their reasons.
 */
bool shortcuts_ends_alike(const RunTest *test, const RunAttempt *attempt);

/* Returns the first attempt that ended as the test does, if a shortcut could be the reason for that
 * end: the test fails, or chose to skip as it ran. Otherwise returns NULL. */
const RunAttempt *shortcuts_original(const RunTest *test);

/* Returns the shortcuts of that attempt that a plain trial must do without. A cascade is not among
 * them, since the project's own runner goes on after a failure too. */
uint32_t shortcuts_in_doubt(const RunAttempt *original);

/* Whether the site expects the failure, so that it is not worth a trial. */
bool shortcuts_expected(const RunTest *test);

/* Whether the test has shortcuts in doubt, and has not had its outcome without them. */
bool shortcuts_unconfirmed(const RunTest *test);
