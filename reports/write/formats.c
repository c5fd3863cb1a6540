#include "reports/write/formats.h"

#include "proto/util/error.h"
#include "reports/history/summary.h"
#include "reports/write/data/data.h"
#include "reports/write/easybuild/easyblock.h"
#include "reports/write/easybuild/easybuild.h"
#include "reports/write/easybuild/exclusions.h"
#include "reports/write/html/html.h"
#include "reports/write/markdown/markdown.h"
#include "reports/write/table/table.h"

#include <glib/gstdio.h>
#include <string.h>

static const Format formats[] = {
    {"table", table_write},
    {"easybuild4", easybuild4_write},
    {"easybuild5", easybuild5_write},
    {"excluded-tests", exclusions_write_easyconfig},
    {"skip-rules", exclusions_write_rules},
    {"ctest", easyblock_write_ctest},
    {"json", json_write},
    {"junit", junit_write},
    {"markdown", markdown_write},
    {"html", html_write},
    {"trace", trace_write},
};

const Format *format_find(const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
        g_string_append_printf(names, "%s%s", i ? ", " : "", formats[i].name);
    }
    fail(error, "there is no format \"%s\"; the formats are %s", name, names->str);
    return NULL;
}

static bool write_file(const Run *run, const char *name,
                       void (*write)(const Run *run, const Sink *sink), GError **error)
{
    g_autofree char *path = g_build_filename(run->folder, name, NULL);
    g_autofree char *draft = g_strconcat(path, ".part", NULL);
    Sink sink = {.out = sink_create_file(draft, error)};
    if (!sink.out)
        return false;
    write(run, &sink);
    if (sink_close_file(sink.out, path, error) &&
        (g_rename(draft, path) == 0 || fail_errno(error, "cannot write %s", path)))
        return true;

    /* That of an earlier session would pass for this one's. */
    g_unlink(draft);
    g_unlink(path);
    return false;
}

bool formats_write_folder(const Run *run, GError **error)
{
    return write_file(run, "summary.txt", table_write, error) &&
           write_file(run, "results.json", json_write, error) &&
           write_file(run, "report.html", html_write, error) && summary_write(run, error);
}
