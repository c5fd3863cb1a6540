/* import_target.h - what the targets of the readers share. */
#pragma once

#include "reports/model/run.h"
#include "reports/read/import.h"

#include <stdio.h>
#include <sys/mman.h>

/* Whatever the input, its records must make a run. */
static void fold_record(const Tf__Record *record, void *run)
{
    g_autoptr(GError) error = NULL;
    if (!run_apply(run, record, (JournalPlace){0}, &error))
        g_error("the fold refuses a record: %s", error->message);
}

/* Imports the input as it is, and again behind a prologue that has the reader well under way. */
static int import_with_prologue(const char *prologue, const uint8_t *data, size_t size)
{
    const char *prologues[] = {"", prologue};
    for (size_t i = 0; i < G_N_ELEMENTS(prologues); i++) {
        FILE *file = fdopen(memfd_create("log", 0), "w");
        fputs(prologues[i], file);
        fwrite(data, 1, size, file);
        fflush(file);
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fileno(file));
        g_autoptr(Run) run = run_new("run");
        if (import_read((const char *[]){path, NULL}, fold_record, run, NULL))
            run_settle(run);
        fclose(file);
    }
    return 0;
}
