/* health.h - finds nodes and GPUs that fail tests which pass elsewhere.
 *
 * Each such test is a strike against the component where it failed. A flaky test also fails in one
 * place and passes in the next, so strikes prove nothing. When a component has enough, some of
 * those tests run there once more as probes, and it is drained if they all fail again.
 *
 * Health sets the cluster's trust in components, and drains them. Whatever else must follow from a
 * note, the caller fetches with health_next_order.
 */
#pragma once

#include "runner/sched/retry/retry.h"

typedef struct {
    enum {
        HEALTH_PROBE, /* Run `test` of `suite` on the component, and call health_note_probe. */
        HEALTH_DRAIN, /* Report that it was drained for `reason`, and cancel its tasks. */
    } kind;
    uint32_t component, suite, test;
    char *reason; /* The caller frees it. */
} HealthOrder;

typedef struct Health Health;

Health *health_new(const SuiteTable *suites, Cluster *cluster);
void health_free(Health *health);

/* Notes the attempt of a test or a load in `task`. */
void health_note_result(Health *health, const SchedTask *task, const Tf__Attempt *attempt,
                        int64_t now_ms);
/* Notes how a test, or LOAD_AS_TEST, did in `task` after it had failed on `failed_on`, if any. */
void health_note_retry(Health *health, const SchedTask *task, uint32_t test, uint32_t failed_on,
                       AttemptShows shows, int64_t now_ms);
void health_note_probe(Health *health, uint32_t component, bool failed, int64_t now_ms);
bool health_next_order(Health *health, HealthOrder *order);

/* Ends the pauses that are over by `until_ms`, and returns whether there were any. */
bool health_end_pauses(Health *health, int64_t until_ms);
/* Returns how often a pause has begun or ended. */
uint64_t health_pause_changes(const Health *health);
