/* Seeded histories of runs, resumes and reruns, whose verdicts are held against truth.h.
 *
 *   1. A run passes only if every selected test passed, or was forgiven for what it did.
 *   2. The live verdict, that of `status` and those of the reports agree.
 *   3. Cutting or damaging a journal never turns another verdict into a pass.
 *   4. A pass that is earned is given, so that the other three do not hold by refusing all.
 *
 * SIM_HISTORIES says how many histories to run, and SIM_SEED where to start. With --verbose, each
 * step is told. A history that fails leaves its run folders behind.
 */
#include "reports/reports.h"
#include "reports/write/formats.h"
#include "runner/plan/selection.h"
#include "tests/sim/truth.h"
#include "tests/sim/world.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

enum { MS = 1000, QUICK_HISTORIES = 1500, MOST_RERUNS = 3, CUTS_PER_JOURNAL = 6 };

typedef struct {
    uint32_t runs, reruns, sessions, cuts;
    uint32_t verdicts[VERDICT_INCOMPLETE + 1];
    uint32_t forgiven, mended;
} Coverage;

typedef struct {
    uint32_t seed;
    GRand *rand;
    Scenario *scenario;
    World *world;
    bool is_sound; /* The build has no fault. */
    bool is_hasty; /* Many of its runs are cut, and its reruns are seldom resumed. */
    char *root;
    GPtrArray *folders, *truths; /* Of each run: the baseline if any, the first run, the reruns. */
    const Truth *baseline;
    uint32_t records; /* In the latest run's journal, when its session began. */
    Coverage *coverage;
} Story;

static G_GNUC_PRINTF(3, 4) void require(const Story *story, bool holds, const char *format, ...)
{
    if (holds)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_error("seed %u, in %s: %s", story->seed, story->root, text);
}

#define tell(...) (g_test_verbose() ? g_test_message(__VA_ARGS__) : (void)0)

static bool chance(const Story *story, double p)
{
    return sim_chance(story->rand, p);
}

static uint32_t below(const Story *story, uint32_t end)
{
    return sim_from_to(story->rand, 0, end - 1);
}

static const char *latest_folder(const Story *story)
{
    return story->folders->pdata[story->folders->len - 1];
}

static Truth *latest_truth(const Story *story)
{
    return story->truths->pdata[story->truths->len - 1];
}

/* The build under test */

static void add_suite(const Story *story)
{
    uint32_t index = story->scenario->suites->len;
    uint32_t count = index > 0 && chance(story, 0.25) ? 0 : 1 + below(story, TRUTH_TESTS);
    SimSuite *suite = scenario_add_suite(story->scenario, count, 50 * MS);
    for (uint32_t test = 0; test < count; test++)
        suite->duration_us[test] = below(story, 200 * MS);
    suite->spec.retries = below(story, 3);
    suite->spec.no_split = chance(story, 0.2);
    suite->spec.process_per_test = chance(story, 0.1);
    suite->timed = chance(story, 0.4);
    /* It is no fault that a test is collected only with more GPUs. */
    if (count > 1 && scenario_rank(story->scenario, 0)->gpus > 0 && chance(story, 0.1)) {
        suite->behaviour[0] = DOES_WANT_GPUS;
        suite->n_late = 1;
        suite->late_for_gpus = true;
    }
    if (index > 0 && chance(story, 0.3))
        g_array_append_vals(suite->prerequisites, &(uint32_t){below(story, index)}, 1);
}

/* Processes take long to exit, so that many are lost or stopped while they do. */
static void make_scenario(Story *story)
{
    story->scenario = scenario_new();
    story->scenario->exit_us = 150 * MS;
    uint32_t ranks = 1 + below(story, 3), slots = 1 + below(story, 2);
    scenario_add_ranks(story->scenario, ranks, slots, chance(story, 0.6) ? SIM_GPUS_WANTED : 0);
    for (uint32_t n = 1 + below(story, TRUTH_SUITES); n > 0; n--)
        add_suite(story);
    story->scenario->span_us = (uint64_t)(2 * scenario_floor_us(story->scenario)) + 300 * MS;
    story->is_sound = true;
}

static void spoil_suite(const Story *story, SimSuite *suite)
{
    uint32_t kind = below(story, 10);
    tell("fault of kind %u", kind);
    if (kind <= 1 || (suite->count == 0 && kind >= 7)) {
        suite->exit_fails = 1;
    } else if (kind == 2) {
        suite->load_fails = chance(story, 0.5) ? 1 : 0.5;
    } else if (kind == 3) {
        suite->list_differs = 1;
    } else if (kind == 4) {
        for (uint32_t test = 0; test < suite->count; test++)
            suite->behaviour[test] = DOES_SKIP;
    } else if (kind <= 6) {
        suite->cut_at_exit = chance(story, 0.3) ? 1 : 0.5;
        if (suite->count > 0 && chance(story, 0.5))
            suite->behaviour[suite->count - 1] = DOES_FAIL_FIRST;
    } else if (suite->count > 1 && kind == 7) {
        suite->behaviour[0] = DOES_WANT_GPUS;
        suite->cannot_load_on_gpus = true;
    } else if (suite->count > 1) {
        /* Its first test causes a second load, which has one more. */
        suite->n_late = 1;
        suite->late_for_gpus = chance(story, 0.5);
        suite->behaviour[0] = suite->late_for_gpus ? DOES_WANT_GPUS : DOES_FAIL_FIRST;
        suite->behaviour[suite->count - 1] = chance(story, 0.5) ? DOES_FAIL : DOES_PASS;
    }
}

static void add_fault(Story *story)
{
    static const Behaviour faults[] = {DOES_FAIL,       DOES_FAIL,          DOES_SKIP,
                                       DOES_FAIL_FIRST, DOES_FAIL_FIRST,    DOES_CRASH,
                                       DOES_CRASH,      DOES_FAIL_TEARDOWN, DOES_POISON,
                                       DOES_WANT_GPUS,  DOES_FAIL_TEARDOWN, DOES_FAIL_THEN_SKIP};
    uint32_t index = below(story, story->scenario->suites->len);
    SimSuite *suite = scenario_suite(story->scenario, index);
    story->is_sound = false;
    tell("s%u is spoilt", index);
    if (suite->count && chance(story, 0.6))
        suite->behaviour[below(story, suite->count)] = faults[below(story, G_N_ELEMENTS(faults))];
    else
        spoil_suite(story, suite);
}

static void mend_all(Story *story)
{
    tell("the build is mended");
    for (uint32_t i = 0; i < story->scenario->suites->len; i++) {
        SimSuite *suite = scenario_suite(story->scenario, i);
        for (uint32_t test = 0; test < suite->count; test++)
            suite->behaviour[test] = DOES_PASS;
        suite->exit_fails = suite->cut_at_exit = suite->load_fails = suite->list_differs = 0;
        suite->n_late = 0;
        suite->cannot_load_on_gpus = false;
    }
    story->is_sound = true;
}

/* Tests that fail begin to crash or to skip, and flaky ones to fail. */
static void change_failures(const Story *story)
{
    Behaviour next = chance(story, 0.6) ? DOES_CRASH : DOES_SKIP;
    tell("failures change to %d", next);
    for (uint32_t i = 0; i < story->scenario->suites->len; i++) {
        SimSuite *suite = scenario_suite(story->scenario, i);
        for (uint32_t test = 0; test < suite->count; test++) {
            if (suite->behaviour[test] == DOES_FAIL)
                suite->behaviour[test] = next;
            else if (suite->behaviour[test] == DOES_FAIL_FIRST)
                suite->behaviour[test] = DOES_FAIL;
        }
    }
}

static void change_build(Story *story, double p_mend)
{
    if (chance(story, p_mend))
        mend_all(story);
    if (chance(story, 0.25))
        change_failures(story);
    if (chance(story, 0.2))
        add_fault(story);
}

/* The user's choices */

static void add_known(const Story *story, Tf__Settings *settings, uint32_t suite, const char *test)
{
    static const char *const outcomes[] = {"", "failed", "crashed"};
    Tf__KnownFailure *entry = message_new(&tf__known_failure__descriptor);
    message_set(&entry->suite, sim_name('s', suite).text);
    message_set(&entry->test, test);
    message_set(&entry->outcome, outcomes[below(story, G_N_ELEMENTS(outcomes))]);
    tell("known: %s::%s %s", entry->suite, entry->test, entry->outcome);
    MESSAGE_APPEND(settings, known_failures, entry);
}

static void choose_known_failures(const Story *story, Tf__Settings *settings)
{
    for (uint32_t i = 0; i < story->scenario->suites->len; i++) {
        const SimSuite *suite = scenario_suite(story->scenario, i);
        for (uint32_t test = 0; test < suite->count; test++) {
            if (chance(story, suite->behaviour[test] == DOES_PASS ? 0.1 : 0.8))
                add_known(story, settings, i, sim_name('t', test).text);
        }
        if (chance(story, 0.5 * suite->exit_fails))
            add_known(story, settings, i, EXIT_TEST_NAME);
        if (chance(story, suite->load_fails))
            add_known(story, settings, i, LOAD_TEST_NAME);
    }
}

static void choose_filter(const Story *story, Tf__Settings *settings)
{
    while (settings->n_framework_args > 0)
        g_free(settings->framework_args[--settings->n_framework_args]);
    MESSAGE_APPEND(settings, framework_args, g_strdup("-k"));
    MESSAGE_APPEND(settings, framework_args, g_strdup(sim_name('t', below(story, 3)).text));
    tell("-k %s", settings->framework_args[1]);
}

static Tf__Plan *plan_first_run(const Story *story)
{
    Tf__Plan *plan = scenario_plan(story->scenario);
    if (chance(story, 0.25))
        choose_known_failures(story, plan->settings);
    if (chance(story, 0.05))
        choose_filter(story, plan->settings);
    plan->settings->max_failed = chance(story, 0.2) ? 1 + below(story, 2) : 0;
    if (story->baseline) {
        message_set(&plan->settings->baseline, story->folders->pdata[0]);
        message_set(&plan->settings->baseline_id, truth_plan(story->baseline)->id);
    }
    return plan;
}

static Tf__TestList *tests_that_did_not_pass(const RunSuite *suite)
{
    Tf__TestList *list = message_new(&tf__test_list__descriptor);
    for (uint32_t i = 0; i < suite->n_listed; i++) {
        if (!run_test_passed(&suite->tests[i]))
            MESSAGE_APPEND(list, names, g_strdup(suite->tests[i].name));
    }
    return list;
}

/* Unlike `rerun --tests`, this also narrows suites that only a whole rerun could clear. The merge
 * must not rely on that care. Returns NULL if there is nothing to rerun. */
static Tf__Plan *plan_rerun(const Story *story, const Run *parent, bool narrowed)
{
    g_autoptr(Tf__Plan) plan = scenario_plan(story->scenario);
    plan->conventions = message_new(&tf__conventions__descriptor);
    message_free(plan->settings);
    plan->settings = message_copy(parent->plan->settings);
    plan->parent_path = g_strdup_printf("../run%u", story->folders->len - 1);
    message_set(&plan->parent_id, parent->plan->id);
    plan->parent_records = parent->n_records;
    if (chance(story, plan->settings->max_failed ? 0.5 : 0.1))
        plan->settings->max_failed = plan->settings->max_failed ? 0 : 1;

    uint32_t way = narrowed ? below(story, 3) : UINT32_MAX;
    g_autoptr(GHashTable) wanted =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, message_free);
    for (const RunSuite *suite = parent->suites; suite < parent->suites + parent->n_suites;
         suite++) {
        if (suite->judgement.verdict == VERDICT_PASSED)
            continue;
        g_hash_table_insert(wanted, (char *)suite->name,
                            way == 0 ? tests_that_did_not_pass(suite) : NULL);
        if (way == 1 && (!plan->settings->n_include || chance(story, 0.3)))
            MESSAGE_APPEND(plan->settings, include, g_strdup(suite->name));
    }
    if (way == 2)
        choose_filter(story, plan->settings);
    if (g_hash_table_size(wanted) == 0)
        return NULL;
    tell("rerun%s%s", way == 0 ? " --tests" : "", way == 1 ? " -i" : "");
    g_autoptr(GError) error = NULL;
    bool selected = selection_apply(plan, wanted, &error);
    require(story, selected, "%s", error ? error->message : "");
    return g_steal_pointer(&plan);
}

/* The properties */

static Run *load(const Story *story, const char *folder, bool merged)
{
    g_autoptr(GError) error = NULL;
    Run *run = run_watch(folder, merged, &error);
    require(story, run != NULL, "%s", error ? error->message : "");
    return run;
}

static bool passes(const Run *run)
{
    return run->judgement.verdict == VERDICT_PASSED;
}

static void check_report(const Story *story, const Run *run, const char *format,
                         const char *pattern)
{
    g_autofree char *text = NULL;
    size_t length;
    Sink sink = {.out = open_memstream(&text, &length)};
    format_find(format, NULL)->write(run, &sink);
    fclose(sink.out);
    const char *verdict = strstr(text, pattern);
    require(story,
            verdict &&
                g_str_has_prefix(verdict + strlen(pattern), verdict_name(run->judgement.verdict)),
            "the %s report has another verdict", format);
}

static void check_agreement(const Story *story, const Run *live, const Run *loaded)
{
    require(story, live->judgement.reason == loaded->judgement.reason, "live it is %s, and then %s",
            verdict_reason_name(live->judgement.reason),
            verdict_reason_name(loaded->judgement.reason));
    require(story, memcmp(&live->totals, &loaded->totals, sizeof(Totals)) == 0,
            "the live totals are not the journal's");
    for (uint32_t i = 0; i < live->n_suites; i++)
        require(story, live->suites[i].judgement.reason == loaded->suites[i].judgement.reason,
                "the live verdict of %s is not the journal's", live->suites[i].name);
}

static void check_verdict(const Story *story, const Run *run, bool merged)
{
    g_autofree char *objection = truth_objection(latest_truth(story), merged);
    const char *reason = verdict_reason_name(run->judgement.reason);
    tell("%s%s: %s; the model: %s", run->folder, merged ? " merged" : "", reason,
         objection ? objection : "no objection");
    require(story, !passes(run) || (run->complete && !objection), "%s%s passes, though %s",
            run->folder, merged ? " merged" : "", objection ? objection : "it is not complete");
    /* A merge may ask for more than the model does, and a baseline for tests that are gone. */
    if (run->complete && !merged && !story->baseline)
        require(story, passes(run) || objection, "%s is %s for no cause", run->folder, reason);
    story->coverage->verdicts[run->judgement.verdict]++;
    story->coverage->forgiven += run->judgement.reason == REASON_FORGIVEN;
}

static void check_reports(const Story *story, const Run *run)
{
    check_report(story, run, "json", "\"verdict\": \"");
    check_report(story, run, "table", "Verdict: ");
}

/* Returns the offset of each record's frame, as uint64_t. */
static GArray *find_frames(const char *folder)
{
    g_autoptr(JournalReader) reader = journal_reader_open(folder, NULL);
    GArray *frames = g_array_new(false, false, sizeof(uint64_t));
    JournalPlace place;
    for (Tf__Record *record; (record = journal_reader_next(reader, &place, NULL));) {
        message_free(record);
        g_array_append_val(frames, place.frame);
    }
    return frames;
}

static uint32_t count_records(const char *folder)
{
    g_autoptr(GArray) frames = find_frames(folder);
    return frames->len;
}

/* Cuts the journal at or in any record behind its plan, and more often near its end. The seed
 * chooses a record and not a byte, since a record's size may depend on the folder's name. */
static void cut_journal(const Story *story, const char *folder)
{
    g_autoptr(GArray) frames = find_frames(folder);
    uint32_t most = frames->len - 1;
    if (most == 0)
        return;
    uint32_t lost = 1 + below(story, chance(story, 0.5) ? MIN(most, 8) : most);
    uint64_t length = g_array_index(frames, uint64_t, frames->len - lost) + below(story, 16);
    g_autofree char *path = g_build_filename(folder, JOURNAL_FILE_NAME, NULL);
    g_assert_cmpint(truncate(path, (off_t)length), ==, 0);
    story->coverage->cuts++;
}

static void overwrite(const char *path, const char *bytes, size_t length)
{
    FILE *file = fopen(path, "r+");
    g_assert_nonnull(file);
    g_assert_cmpuint(fwrite(bytes, 1, length, file), ==, length);
    fclose(file);
}

static void check_no_pass(const Story *story, const char *lessened)
{
    g_autoptr(Run) run = run_load_merged(latest_folder(story), NULL);
    require(story, !run || !passes(run), "%s passes with less of %s", latest_folder(story),
            lessened);
}

static void check_less_evidence(const Story *story, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, JOURNAL_FILE_NAME, NULL), *bytes = NULL;
    size_t length;
    g_assert_true(g_file_get_contents(path, &bytes, &length, NULL));
    for (int i = 0; i < CUTS_PER_JOURNAL; i++) {
        cut_journal(story, folder);
        check_no_pass(story, folder);
    }
    size_t damaged = (size_t)(g_rand_double(story->rand) * (double)length);
    bytes[damaged] ^= 0x55;
    overwrite(path, bytes, length);
    check_no_pass(story, folder);
    bytes[damaged] ^= 0x55;
    overwrite(path, bytes, length);
}

/* Histories */

static void hear(const Arrival *arrival, uint32_t before, uint32_t after, void *data)
{
    const Story *story = data;
    truth_hear(latest_truth(story), arrival, story->records + before, story->records + after);
}

/* Returns whether the run is complete afterwards. */
static bool play_session(Story *story, const Tf__Plan *plan)
{
    SessionSetup setup = {.folder = latest_folder(story),
                          .plan = plan,
                          .losses = chance(story, 0.3) ? 1 + below(story, 2) : 0,
                          .stops = chance(story, 0.3),
                          .frames_each_record = true,
                          .listen = hear,
                          .data = story};
    story->records = plan ? 0 : count_records(setup.folder);
    g_autoptr(Run) live = world_session(story->world, &setup);
    g_autoptr(Run) loaded = load(story, setup.folder, false);
    story->coverage->sessions++;
    check_agreement(story, live, loaded);
    check_verdict(story, loaded, false);
    g_autofree char *objection = truth_objection_to_order(latest_truth(story));
    require(story, !objection, "%s", objection ? objection : "");
    if (!chance(story, story->is_hasty ? 0.5 : 0.15))
        return loaded->complete;

    cut_journal(story, setup.folder);
    tell("the journal is cut to %u records", count_records(setup.folder));
    truth_cut(latest_truth(story), count_records(setup.folder));
    return false;
}

/* Takes the plan over. Returns the run, merged with its parents. */
static Run *play_run(Story *story, Tf__Plan *plan, const Truth *parent)
{
    plan->id = g_strdup_printf("id%u", story->folders->len);
    g_ptr_array_add(story->folders, g_strdup_printf("%s/run%u", story->root, story->folders->len));
    g_ptr_array_add(story->truths, truth_new(story->scenario, plan, parent, story->baseline));
    story->coverage->runs++;
    for (bool complete = play_session(story, plan);
         !complete && chance(story, story->is_hasty && parent ? 0.2 : 0.8);)
        complete = play_session(story, NULL);

    Run *run = load(story, latest_folder(story), true);
    check_verdict(story, run, parent != NULL);
    check_reports(story, run);
    return run;
}

/* A sound build passes, whatever became of the job on the way. */
static void check_sound_build(const Story *story, const Run *run)
{
    g_autoptr(Run) own = load(story, latest_folder(story), false);
    if (!story->is_sound || !own->complete || run->plan->settings->n_framework_args)
        return;
    /* A suite that skipped in an earlier build has passed, so it does not run again. */
    if (run->n_reruns > 0 && run->judgement.reason == REASON_ALL_SKIPPED)
        return;
    require(story, passes(run), "%s has no fault, but is %s", run->folder,
            verdict_reason_name(run->judgement.reason));
    story->coverage->mended += run->n_reruns > 0;
}

static void play_story(Story *story)
{
    for (uint32_t faults = below(story, 4); faults > 0; faults--)
        add_fault(story);
    /* The end of an empty suite is all that it has, so cuts matter most to it. */
    for (uint32_t i = 0; story->is_hasty && i < story->scenario->suites->len; i++) {
        SimSuite *suite = scenario_suite(story->scenario, i);
        if (suite->count == 0 && chance(story, 0.7)) {
            suite->exit_fails = 1;
            story->is_sound = false;
        }
    }
    if (chance(story, 0.25)) {
        run_free(play_run(story, scenario_plan(story->scenario), NULL));
        story->baseline = latest_truth(story);
        change_build(story, 0.1);
    }
    guint first = story->folders->len;
    g_autoptr(Run) run = play_run(story, plan_first_run(story), NULL);
    check_sound_build(story, run);

    while (run->n_reruns < MOST_RERUNS && !passes(run)) {
        change_build(story, 0.5);
        bool narrowed = chance(story, 0.6);
        Tf__Plan *plan = plan_rerun(story, run, narrowed);
        if (!plan)
            break;
        run_free(run);
        run = play_run(story, plan, latest_truth(story));
        story->coverage->reruns++;
        if (!narrowed && !story->baseline)
            check_sound_build(story, run);
        for (guint i = first; !passes(run) && run->complete && i + 1 < story->folders->len; i++)
            check_less_evidence(story, story->folders->pdata[i]);
    }
    if (!passes(run))
        check_less_evidence(story, latest_folder(story));
}

/* Removing thousands of folders from a busy disk takes longer than all the rest. */
static char *make_root(void)
{
    g_autofree char *in_memory = g_strdup("/dev/shm/testfan-sim-XXXXXX");
    if (!g_getenv("TMPDIR") && g_mkdtemp(in_memory))
        return g_steal_pointer(&in_memory);
    return g_dir_make_tmp("testfan-sim-XXXXXX", NULL);
}

static void play_history(uint32_t seed, Coverage *coverage)
{
    Story story = {
        .seed = seed,
        .rand = g_rand_new_with_seed(seed),
        .root = make_root(),
        .folders = g_ptr_array_new_with_free_func(g_free),
        .truths = g_ptr_array_new_with_free_func((GDestroyNotify)truth_free),
        .coverage = coverage,
    };
    g_assert_nonnull(story.root);
    tell("seed %u", seed);
    story.is_hasty = chance(&story, 0.35);
    make_scenario(&story);
    story.world = world_new(story.scenario, seed);
    play_story(&story);

    for (guint i = 0; i < story.folders->len; i++)
        world_remove_run(story.folders->pdata[i]);
    g_rmdir(story.root);
    g_free(story.root);
    g_ptr_array_unref(story.folders);
    g_ptr_array_unref(story.truths);
    world_free(story.world);
    scenario_free(story.scenario);
    g_rand_free(story.rand);
}

static void test_verdicts(void)
{
    uint32_t first = sim_setting("SIM_SEED", 1),
             count = sim_setting("SIM_HISTORIES", QUICK_HISTORIES);
    Coverage seen = {0};
    for (uint32_t seed = first; seed < first + count; seed++)
        play_history(seed, &seen);
    g_test_message("%u histories: %u runs, %u of them reruns, %u sessions, %u cuts", count,
                   seen.runs, seen.reruns, seen.sessions, seen.cuts);
    g_test_message(
        "verdicts: %u passed (%u forgiven, %u mended by a rerun), %u failed, %u incomplete",
        seen.verdicts[VERDICT_PASSED], seen.forgiven, seen.mended, seen.verdicts[VERDICT_FAILED],
        seen.verdicts[VERDICT_INCOMPLETE]);
    if (count >= QUICK_HISTORIES) {
        g_assert_cmpuint(MIN(seen.forgiven, seen.mended), >, count / 30);
        g_assert_cmpuint(seen.verdicts[VERDICT_FAILED], >, count / 2);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sim/verdicts", test_verdicts);
    return g_test_run();
}
