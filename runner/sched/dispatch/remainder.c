#include "runner/sched/dispatch/remainder.h"

int64_t remainder_ms(const Batches *batches, BatchInputs in, int64_t now_ms)
{
    uint32_t slots = cluster_slots(in.cluster);
    bool has_data = estimate_has_data(in.estimates);
    double slot_us = estimate_not_begun_us(in.estimates), longest_us = 0;
    for (uint32_t suite = 0; suite < suites_totals(in.suites).suites; suite++) {
        const SuiteEstimate *estimate = estimate_of(in.estimates, suite);
        const SchedSuite *spec = estimate->spec;
        has_data |= spec->expected_tests_us > 0;
        /* What failed in the earlier run is taken to fail again. Trials follow each other. */
        bool is_open = suites_get(in.suites, suite)->stage <= STAGE_OPEN;
        double trials_us = is_open ? (double)spec->expected_trials_us : 0;
        uint64_t part_us = spec->no_split ? spec->expected_tests_us : spec->expected_longest_us;
        double own_us = estimate->begun ? 0 : (double)(spec->expected_load_us + part_us);
        const GSList *link = estimate->begun ? batches_of_suite(batches, suite) : NULL;
        for (; link; link = link->next) {
            BatchWork work = batches_work(batches, link->data, now_ms);
            slot_us += work.us * batches_request(link->data)->width;
            own_us = MAX(own_us, work.is_divisible ? 0 : work.us);
        }
        slot_us += trials_us * estimate->width;
        longest_us = MAX(longest_us, own_us + trials_us);
    }
    return slots && has_data ? (int64_t)(MAX(slot_us / slots, longest_us) / 1e3) : -1;
}
