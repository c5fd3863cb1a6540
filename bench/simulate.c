/* simulate.c - how long a PyTorch-like run takes on 4 to 1,024 virtual slots.
 *
 * The scheduler is the real one; workers and the clock are those of tests/sim.
 */
#include "tests/sim/world.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* EasyBuild's test step for PyTorch 2.0.1, and the number of tests in PyTorch 2.9. */
enum { TESTS = 130104, WORK_S = 8 * 3600 + 44 * 60, MORE_TESTS = 266000 };
enum { SLOTS_PER_RANK = 8, SEEDS = 5, SPAWN_US = 30 * 1000, EXIT_US = 10 * 1000 };

typedef struct {
    GPtrArray *durations; /* For each measured suite, a GArray of seconds. */
    GArray *sizes;        /* Of double: the tests in each suite of the tree. */
} Sample;

static gboolean mixed;

static double normal(GRand *rand)
{
    return sqrt(-2 * log(1 - g_rand_double(rand))) * cos(2 * G_PI * g_rand_double(rand));
}

static GArray *add_numbers(GPtrArray *groups)
{
    GArray *numbers = g_array_new(false, false, sizeof(double));
    g_ptr_array_add(groups, numbers);
    return numbers;
}

/* The numbers in one column of a TSV file, grouped by the first column. Headings are passed over.
 */
static GPtrArray *read_column(const char *path, guint column)
{
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, NULL, &error)) {
        g_printerr("simulate: %s\n", error->message);
        exit(2);
    }
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autofree char *name = NULL;
    GArray *numbers = NULL;
    for (char *rest, *line = strtok_r(text, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        g_auto(GStrv) fields = g_strsplit(line, "\t", 0);
        if (g_strv_length(fields) <= column || !g_ascii_isdigit(fields[column][0]))
            continue;
        if (g_strcmp0(name, fields[0]) != 0)
            numbers = add_numbers(groups);
        g_free(name);
        name = g_strdup(fields[0]);
        double number = g_ascii_strtod(fields[column], NULL);
        g_array_append_val(numbers, number);
    }
    if (!groups->len) {
        g_printerr("simulate: %s has no numbers in column %u\n", path, column + 1);
        exit(2);
    }
    return groups;
}

static GArray *flatten(const GPtrArray *groups)
{
    GArray *all = g_array_new(false, false, sizeof(double));
    for (guint i = 0; i < groups->len; i++) {
        const GArray *group = groups->pdata[i];
        g_array_append_vals(all, group->data, group->len);
    }
    return all;
}

/* Shaped like PyTorch 2.8 on a CPU: a median under 1 ms, a mean near 20 ms, the longest 15 s. */
static GPtrArray *invent_durations(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (int suite = 0; suite < 16; suite++) {
        GArray *seconds = add_numbers(groups);
        double pace = exp(1.2 * normal(rand));
        for (int test = 0; test < 320; test++) {
            double one = 0.0003 + 0.0005 * pace * exp(2.6 * normal(rand));
            one = MIN(one, 15);
            g_array_append_val(seconds, one);
        }
    }
    return groups;
}

/* Likewise: 247 suites, the median of about 40 tests, the largest a sixth of all. */
static GArray *invent_sizes(void)
{
    GArray *sizes = g_array_new(false, false, sizeof(double));
    for (int rank = 1; rank <= 247; rank++) {
        double size = 40000 * pow(rank, -0.8) * exp(-rank / 40.0) + 2;
        g_array_append_val(sizes, size);
    }
    return sizes;
}

static Scenario *cluster_of(uint32_t slots)
{
    Scenario *scenario = scenario_new();
    scenario->spawn_us = SPAWN_US;
    scenario->exit_us = EXIT_US;
    scenario_add_ranks(scenario, MAX(slots / SLOTS_PER_RANK, 1), MIN(slots, SLOTS_PER_RANK), 0);
    return scenario;
}

static void scale_work(Scenario *scenario, double factor)
{
    for (guint i = 0; i < scenario->suites->len; i++) {
        SimSuite *suite = scenario_suite(scenario, i);
        for (uint32_t test = 0; test < suite->count; test++)
            suite->duration_us[test] = (uint32_t)(suite->duration_us[test] * factor);
    }
}

/* Each suite draws its tests from the measured suite of a test picked at random, or with --mixed
 * from all of them. The size of its file says only roughly how many tests it has. */
static Scenario *resample(const Sample *sample, uint32_t tests, uint32_t slots, uint32_t seed)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    g_autoptr(GArray) all = flatten(sample->durations);
    Scenario *scenario = cluster_of(slots);
    double size_left = 0, work_us = 0;
    for (guint i = 0; i < sample->sizes->len; i++)
        size_left += g_array_index(sample->sizes, double, i);

    for (uint32_t i = 0, left = tests; i < sample->sizes->len && left; i++) {
        double size = g_array_index(sample->sizes, double, i);
        uint32_t count = CLAMP((uint32_t)round(left * size / size_left), 1, left);
        left -= count;
        size_left -= size;
        SimSuite *suite = scenario_add_suite(scenario, count, g_rand_int_range(rand, 4e6, 11e6));
        suite->spec.size_hint = (uint64_t)(100 * count * exp(normal(rand)));

        GArray **source = (GArray **)sample->durations->pdata;
        for (guint pick = g_rand_int_range(rand, 0, (int)all->len); pick >= (*source)->len;)
            pick -= (*source++)->len;
        const GArray *seconds = mixed ? all : *source;
        for (uint32_t test = 0; test < count; test++) {
            int pick = g_rand_int_range(rand, 0, (int)seconds->len);
            suite->duration_us[test] = (uint32_t)(1e6 * g_array_index(seconds, double, pick));
            work_us += suite->duration_us[test];
        }
    }
    scale_work(scenario, 1e6 * WORK_S * tests / TESTS / work_us);
    return scenario;
}

/* The tree of `make-inventory --load 1`, on four ranks of eight slots. */
static Scenario *inventory(const char *truth_path)
{
    g_autoptr(GPtrArray) suites = read_column(truth_path, 3);
    Scenario *scenario = cluster_of(4 * SLOTS_PER_RANK);
    for (guint i = 0; i < suites->len; i++) {
        const GArray *seconds = suites->pdata[i];
        SimSuite *suite = scenario_add_suite(scenario, seconds->len, G_USEC_PER_SEC);
        suite->spec.size_hint = 1400 + 43 * seconds->len; /* The bytes of its file. */
        for (uint32_t test = 0; test < suite->count; test++)
            suite->duration_us[test] = (uint32_t)(1e6 * g_array_index(seconds, double, test));
    }
    return scenario;
}

typedef struct {
    double floor_s, seconds[2], loads[2]; /* Cold, and with timings. */
} Row;

static Row measure(Scenario *scenario, uint32_t seed)
{
    Row row = {.floor_s = scenario_floor_us(scenario) / 1e6};
    for (int timed = 0; timed < 2; timed++) {
        for (guint i = 0; i < scenario->suites->len; i++)
            scenario_suite(scenario, i)->timed = timed;
        Summary run = world_run(scenario, seed);
        row.seconds[timed] = (double)run.times.now_us / 1e6;
        row.loads[timed] = run.tally.tasks;
    }
    return row;
}

static void print_row(const char *label, Row row)
{
    printf("%-24s %9.1f", label, row.floor_s);
    for (int timed = 0; timed < 2; timed++)
        printf(" %9.1f %6.2fx %6.0f", row.seconds[timed], row.seconds[timed] / row.floor_s,
               row.loads[timed]);
    putchar('\n');
    fflush(stdout);
}

static int compare_cold(const void *a, const void *b)
{
    const Row *x = a, *y = b;
    return (x->seconds[0] > y->seconds[0]) - (x->seconds[0] < y->seconds[0]);
}

static void print_median(const Sample *sample, uint32_t tests, uint32_t slots)
{
    Row rows[SEEDS];
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(Scenario) scenario = resample(sample, tests, slots, seed);
        rows[seed - 1] = measure(scenario, seed);
    }
    qsort(rows, SEEDS, sizeof(Row), compare_cold);
    g_autofree char *label = g_strdup_printf("%u tests, %4u slots", tests, slots);
    print_row(label, rows[SEEDS / 2]);
}

static void print_resampled(const char *durations_path, const char *sizes_path, uint32_t only_slots)
{
    g_autoptr(GPtrArray) listed = sizes_path ? read_column(sizes_path, 1) : NULL;
    g_autoptr(GArray) sizes = listed ? flatten(listed) : invent_sizes();
    g_autoptr(GPtrArray) durations =
        durations_path ? read_column(durations_path, 1) : invent_durations();
    Sample sample = {durations, sizes};
    if (only_slots) {
        print_median(&sample, TESTS, only_slots);
        return;
    }
    for (uint32_t slots = 4; slots <= 1024; slots *= 4)
        print_median(&sample, TESTS, slots);
    for (uint32_t slots = 64; slots <= 1024; slots *= 4)
        print_median(&sample, MORE_TESTS, slots);
}

int main(int argc, char **argv)
{
    int slots = 0;
    g_auto(GStrv) truths = NULL;
    const GOptionEntry options[] = {
        {"slots", 0, 0, G_OPTION_ARG_INT, &slots, "Only this many slots", "N"},
        {"mixed", 0, 0, G_OPTION_ARG_NONE, &mixed, "Draw each test from any measured suite", NULL},
        {"inventory", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &truths,
         "Simulate this tree of make-inventory instead, on 4 ranks of 8 slots", "TRUTH.tsv"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("[DURATIONS.tsv [SUITES.tsv]]");
    g_option_context_set_summary(context, "DURATIONS has the columns suite and seconds, and SUITES "
                                          "suite and tests.\nA row is the seed, of five, with the "
                                          "median cold time.");
    g_option_context_add_main_entries(context, options, NULL);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse(context, &argc, &argv, &error) || argc > 3 || slots < 0) {
        g_printerr("simulate: %s\n", error ? error->message : "wrong arguments; try --help");
        return 2;
    }

    printf("%-24s %9s %9s %7s %6s %9s %7s %6s\n", "simulated", "floor s", "cold s", "ratio",
           "loads", "timed s", "ratio", "loads");
    for (char **path = truths; path && *path; path++) {
        g_autoptr(Scenario) scenario = inventory(*path);
        print_row(*path, measure(scenario, 1));
    }
    if (!truths)
        print_resampled(argc > 1 ? argv[1] : NULL, argc > 2 ? argv[2] : NULL, slots);
    return 0;
}
