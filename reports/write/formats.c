#include "reports/write/formats.h"

#include "proto/util/error.h"
#include "reports/history/summary.h"

#include <glib/gstdio.h>
#include <string.h>

static const Format formats[] = {
    {"table", table_write}, {"easybuild4", easybuild4_write}, {"easybuild5", easybuild5_write},
    {"json", json_write},   {"junit", junit_write},           {"markdown", markdown_write},
    {"html", html_write},   {"trace", trace_write},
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

FILE *formats_create(const char *path, GError **error)
{
    FILE *out = fopen(path, "we");
    if (!out)
        fail_errno(error, "cannot write %s", path);
    return out;
}

bool formats_close(FILE *out, const char *path, GError **error)
{
    bool written = fflush(out) == 0 && !ferror(out);
    written &= fclose(out) == 0;
    return written || fail_errno(error, "cannot write %s", path);
}

static bool write_file(const Run *run, const char *name,
                       void (*write)(const Run *run, const Sink *sink), GError **error)
{
    g_autofree char *path = g_build_filename(run->folder, name, NULL);
    g_autofree char *draft = g_strconcat(path, ".part", NULL);
    Sink sink = {.out = formats_create(draft, error)};
    if (!sink.out)
        return false;
    write(run, &sink);
    if (formats_close(sink.out, path, error) &&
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
