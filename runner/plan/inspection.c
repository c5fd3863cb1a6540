#include "runner/plan/inspection.h"

#include "runner/plan/sources.h"
#include "worker/process/scratch.h"

#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

typedef struct {
    uv_work_t work;
    Tf__Inspect *question;
    Tf__Inspection *answer;
    InspectionFn done;
    void *data;
} Inspecting;

static bool is_remote(const struct statfs *status)
{
    /* NFS, Lustre, GPFS, BeeGFS, CephFS and PanFS. */
    static const uint32_t magics[] = {0x6969,     0x0bd00bd0, 0x47504653,
                                      0x19830326, 0x00c36400, 0xaad7aaea};
    for (size_t i = 0; i < G_N_ELEMENTS(magics); i++)
        if ((uint32_t)status->f_type == magics[i])
            return true;
    return false;
}

static void inspect_scratch(Tf__Inspection *answer)
{
    g_autofree char *folder = scratch_make(NULL);
    struct statfs status;
    if (folder && statfs(folder, &status) == 0) {
        g_autofree char *parent = g_path_get_dirname(folder), *name = g_utf8_make_valid(parent, -1);
        message_set(&answer->scratch, name);
        answer->scratch_free_mb = status.f_bavail * (uint64_t)status.f_bsize >> 20;
        answer->scratch_is_noexec = status.f_flags & ST_NOEXEC;
        answer->scratch_is_remote = is_remote(&status);
    }
    if (folder)
        scratch_remove(folder);
}

static void inspect(uv_work_t *work)
{
    const Inspecting *inspecting = work->data;
    const Tf__Inspect *question = inspecting->question;
    g_autoptr(GError) difference = NULL;
    if (question->plan && !sources_check(question->plan, &difference))
        message_set(&inspecting->answer->tests_differ, difference->message);
    inspecting->answer->sees_marker = access(question->marker, F_OK) == 0;
    inspect_scratch(inspecting->answer);
}

static void after_inspect(uv_work_t *work, int status G_GNUC_UNUSED)
{
    g_autofree Inspecting *inspecting = work->data;
    inspecting->done(inspecting->answer, inspecting->data);
    message_free(inspecting->question);
    message_free(inspecting->answer);
}

void inspection_start(uv_loop_t *loop, const Tf__Inspect *question, InspectionFn done, void *data)
{
    Inspecting *inspecting = g_new(Inspecting, 1);
    *inspecting = (Inspecting){.work.data = inspecting,
                               .question = message_copy(question),
                               .answer = message_new(&tf__inspection__descriptor),
                               .done = done,
                               .data = data};
    uv_queue_work(loop, &inspecting->work, inspect, after_inspect);
}
