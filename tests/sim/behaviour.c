#include "tests/sim/behaviour.h"

#include "proto/outcome.h"

static bool is_left_out(uint32_t index G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    return false;
}

VirtualProcess behaviour_start_process(const Scenario *scenario, uint32_t rank,
                                       const Tf__Start *start)
{
    VirtualProcess process = {.start = start,
                              .hides_gpus = start->n_gpus < scenario_rank(scenario, rank)->gpus};
    if (scenario->trials) {
        process.shortcuts = shortcuts_new(start->suite, is_left_out, NULL);
        shortcuts_start_process(process.shortcuts);
        shortcuts_set_common(process.shortcuts, SHORTCUTS_OF_PROCESS & ~start->suite->forgoes);
    }
    return process;
}

void behaviour_end_process(VirtualProcess *process)
{
    g_clear_pointer(&process->shortcuts, shortcuts_free);
}

static Tf__Outcome fails_if(bool condition)
{
    return condition ? TF__OUTCOME__FAILED : TF__OUTCOME__PASSED;
}

static Tf__Outcome outcome_of(const VirtualProcess *process, Behaviour behaviour, bool first_time)
{
    uint32_t forgoes = process->start->suite->forgoes;
    switch (behaviour) {
    case DOES_FAIL:
    case DOES_POISON:
    case DOES_SPOIL:
        return TF__OUTCOME__FAILED;
    case DOES_SKIP:
        return TF__OUTCOME__SKIPPED;
    case DOES_FAIL_FIRST:
        return fails_if(first_time);
    case DOES_FAIL_THEN_SKIP:
        return first_time ? TF__OUTCOME__FAILED : TF__OUTCOME__SKIPPED;
    case DOES_CRASH:
    case DOES_CRASH_FIXTURE:
        return TF__OUTCOME__CRASHED;
    case DOES_WANT_GPUS:
        return process->start->n_gpus < SIM_GPUS_WANTED ? TF__OUTCOME__SKIPPED
                                                        : TF__OUTCOME__PASSED;
    case DOES_FAIL_TEARDOWN:
        return process->tests_run ? TF__OUTCOME__ERROR : TF__OUTCOME__PASSED;
    case DOES_FAIL_FORKED:
        return fails_if(!(forgoes & TF__SHORTCUT__TEMPLATE));
    case DOES_CRASH_FORKED:
        return forgoes & TF__SHORTCUT__TEMPLATE ? TF__OUTCOME__PASSED : TF__OUTCOME__CRASHED;
    case DOES_FAIL_UNDER_UNITTEST:
        return fails_if(!(forgoes & TF__SHORTCUT__FRAMEWORK));
    case DOES_FAIL_WITH_HIDDEN_GPUS:
        return fails_if(process->hides_gpus);
    case DOES_FAIL_SHARING:
    case DOES_LACK_MEMORY:
        return fails_if(process->start->sharers);
    case DOES_SKIP_FOR_MEMORY:
        return process->start->sharers ? TF__OUTCOME__SKIPPED : TF__OUTCOME__PASSED;
    case DOES_NEED_FIRST:
        return fails_if(!process->ran_first);
    case DOES_SKIP_WITHOUT_FIRST:
        return process->ran_first ? TF__OUTCOME__FAILED : TF__OUTCOME__SKIPPED;
    case DOES_PASS:
    case DOES_COUNT:
        break;
    }
    return fails_if(process->spoilt);
}

/* Each behaviour is a cause of its own. */
static char *message_of(Behaviour behaviour)
{
    static char messages[DOES_SPOIL + 1][32];
    g_snprintf(messages[behaviour], sizeof messages[0], "ValueError: of the kind %c",
               'a' + behaviour);
    return messages[behaviour];
}

Tf__Attempt behaviour_run_test(VirtualProcess *process, Behaviour behaviour, uint32_t index,
                               bool first_time)
{
    Tf__Attempt attempt = TF__ATTEMPT__INIT;
    attempt.test = index;
    attempt.outcome = outcome_of(process, behaviour, first_time);
    attempt.shared_teardown = attempt.outcome == TF__OUTCOME__ERROR;
    bool skips = attempt.outcome == TF__OUTCOME__SKIPPED;
    attempt.gpus_wanted = skips && behaviour == DOES_WANT_GPUS ? SIM_GPUS_WANTED : 0;
    attempt.late_skip = skips && behaviour != DOES_WANT_GPUS;
    attempt.lacked_memory = process->start->sharers &&
                            (behaviour == DOES_LACK_MEMORY || behaviour == DOES_SKIP_FOR_MEMORY);
    if (process->shortcuts) {
        attempt.message = attempt.outcome == TF__OUTCOME__PASSED ? "" : message_of(behaviour);
        attempt.shortcuts =
            shortcuts_end_test(process->shortcuts, index, outcome_fails(attempt.outcome, false));
    }

    process->tests_run++;
    process->ran_first |= index == 0;
    process->spoilt |= behaviour == DOES_SPOIL;
    process->ended = attempt.outcome == TF__OUTCOME__CRASHED || behaviour == DOES_POISON;
    return attempt;
}
