/* testfan import */
#include "runner/cli/commands/commands.h"

#include "proto/util/error.h"
#include "proto/util/text.h"
#include "reports/analysis/conclusion.h"
#include "reports/analysis/phrase.h"
#include "reports/read/import.h"
#include "reports/write/formats.h"

static void add_record(const Tf__Record *record, void *journal)
{
    journal_writer_add(journal, record);
}

/* The journal is opened first, so that a folder in use is refused before a long log is read. It
 * is flushed last, so that it is still empty, and is removed, after any failure. */
static bool write_journal(char **paths, const char *folder, GError **error)
{
    g_autoptr(JournalWriter) journal = journal_writer_open(folder, JOURNAL_NEW, error);
    return journal && import_read((const char *const *)paths, add_record, journal, error) &&
           journal_writer_flush(journal, error) && journal_writer_sync(journal, error);
}

static void print_item(const char *label, const char *text)
{
    g_autofree char *brief = phrase_brief(text);
    g_autofree char *line = text_one_line(g_str_equal(label, "Note") ? brief : text);
    printf("  %-12s %s\n", label, line);
}

static void print_environment(const Tf__Environment *environment)
{
    static const char *const shown[][2] = {
        {"torch.version", "PyTorch "}, {"python", "Python "}, {"gpu.model", ""}};
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(shown); i++) {
        const char *value = fact_find(environment->facts, environment->n_facts, shown[i][0]);
        if (value)
            g_string_append_printf(text, "%s%s, ", shown[i][1], value);
    }
    g_string_append_printf(text, "%zu fact%s in all", environment->n_facts,
                           text_plural(environment->n_facts));
    print_item("Environment", text->str);
}

static void print_reading(const Run *run)
{
    g_autofree char *folder = text_one_line(run->folder);
    printf("Imported %u suite%s into %s\n", run->n_suites, text_plural(run->n_suites), folder);
    g_autofree char *totals = phrase_totals(&run->totals);
    print_item("Results", totals);
    for (guint i = 0; i < run->environments->len; i++)
        print_environment(run->environments->pdata[i]);
    for (guint i = 0; i < run->notices->len; i++)
        print_item("Note", ((const Tf__Notice *)run->notices->pdata[i])->text);
    g_autofree char *reason = conclusion_line(run);
    g_autofree char *verdict =
        g_strconcat(verdict_name(run->judgement.verdict), ": ", reason, NULL);
    print_item("Verdict", verdict);

    g_autofree char *word = text_shell_word(folder);
    printf("See it with: testfan report %s\n", word);
}

static Status import(const Command *command, char **argv, GError **error)
{
    g_autofree char *folder = NULL;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &folder, "The run folder to make", "RUN"},
        {0},
    };
    g_auto(GStrv) paths = command_parse(command, options, argv, 1, G_MAXUINT, error);
    if (!paths)
        return STATUS_ERROR;
    if (!folder) {
        fail(error, "name the run folder to make, with -o RUN");
        return STATUS_ERROR;
    }
    g_autoptr(Run) run = write_journal(paths, folder, error) ? run_load(folder, error) : NULL;
    if (!run || !formats_write_folder(run, error))
        return STATUS_ERROR;
    print_reading(run);
    return STATUS_PASSED;
}

const Command import_command = {
    .name = "import",
    .arguments = "FILE|DIR... -o RUN",
    .summary = "Make a run from logs, JUnit XML or environment dumps",
    .example = "testfan import easybuild-PyTorch.log.gz -o runs/build\n"
               "  pytest -v | testfan import - -o runs/mine",
    .main = import,
};
