#include "runner/launch/job.h"

#include "proto/util/error.h"
#include "worker/process/origin.h"

#include <stdlib.h>
#include <string.h>

enum { ANSWER_LIMIT_MS = 30 * 1000 };

static char *ask(const char *const *argv, GError **error)
{
    Launch launch = {.argv = argv, .env = (const char *const *)origin_environment()};
    g_autoptr(Capture) capture = capture_run(&launch, ANSWER_LIMIT_MS, error);
    return capture && capture_succeeded(capture, argv[0], error) ? g_strdup(capture->out->str)
                                                                 : NULL;
}

static char *expand_hosts(const char *list, GError **error)
{
    return ask((const char *[]){"scontrol", "show", "hostnames", list, NULL}, error);
}

/* The id of an array's last task is that of the whole array, so several jobs may be shown. */
static char *describe(const char *id)
{
    g_autofree char *all = ask((const char *[]){"scontrol", "-d", "show", "job", id, NULL}, NULL);
    g_autofree char *start = g_strdup_printf("JobId=%s ", id);
    g_auto(GStrv) jobs = g_strsplit(all ? all : "", "\n\n", -1);
    for (char **job = jobs; *job; job++)
        if (g_str_has_prefix(*job, start))
            return g_strdup(*job);
    return g_strdup("");
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

/* Returns the first group of each match. */
static GPtrArray *find_all(const char *pattern, const char *text)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_ptr_array_add(found, g_match_info_fetch(match, 1));
    return found;
}

/* Each match is a number, or a range such as "0-7", which counts as its length if `ranges`. */
static uint64_t add_up(const char *pattern, const char *text, bool ranges)
{
    g_autoptr(GPtrArray) found = find_all(pattern, text);
    uint64_t sum = 0;
    for (guint i = 0; i < found->len; i++) {
        char *end;
        uint64_t first = strtoull(found->pdata[i], &end, 10);
        sum += !ranges ? first : *end ? strtoull(end + 1, NULL, 10) - first + 1 : 1;
    }
    return sum;
}

/* "n[1-2] CPU_IDs=0-3,8 Mem=4096 GRES=gpu:a100:2(IDX:0-1)" */
static void read_share(Job *job, const char *line)
{
    g_autofree char *list = g_strndup(line, strcspn(line, " "));
    g_autofree char *hosts = expand_hosts(list, NULL);
    g_autoptr(GPtrArray) names = find_all("(\\S+)", hosts ? hosts : "");
    for (guint i = 0; i < names->len; i++) {
        JobNode *node = job_node(job, names->pdata[i]);
        if (!node)
            continue;
        node->cpus = (uint32_t)add_up("(?:CPU_IDs=|\\G(?!^),)([\\d-]+)", line, true);
        node->memory_mb = add_up(" Mem=(\\d+)", line, false);
        node->gpus = (uint32_t)add_up("[=,]gpu(?::[^:(,]+)?:(\\d+)\\(", line, false);
    }
}

static void read_shares(Job *job)
{
    g_autofree char *text = describe(job->slurm_id);
    g_autoptr(GPtrArray) lines = find_all("^ +Nodes=(\\S+ CPU_IDs=.*)", text);
    for (guint i = 0; i < lines->len; i++)
        read_share(job, lines->pdata[i]);
    job->gpus_per_node = matches("^ +TresPerNode=\\S*gpu", text);
}

static char *read_file(const char *path, GError **error)
{
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, error);
    return text;
}

/* Returns a text in which `*pattern` finds the nodes. */
static char *list_nodes(Job *job, const char **pattern, GError **error)
{
    const char *value;
    *pattern = "^\\s*(\\S+)";
    /* Flux comes first, because it is often started within another scheduler's job. */
    if (origin_getenv("FLUX_URI"))
        return ask((const char *[]){"flux", "exec", "hostname", NULL}, error);
    if ((value = origin_getenv("SLURM_JOB_NODELIST")) &&
        (job->slurm_id = origin_getenv("SLURM_JOB_ID")))
        return expand_hosts(value, error);
    if ((value = origin_getenv("PBS_NODEFILE")) || (value = origin_getenv("PE_HOSTFILE")))
        return read_file(value, error);
    *pattern = "(\\S+)\\s+\\d+";
    return g_strdup((value = origin_getenv("LSB_MCPU_HOSTS")) ? value : "");
}

Job *job_find(GError **error)
{
    g_autoptr(Job) job = g_new0(Job, 1);
    job->nodes = g_array_new(false, true, sizeof(JobNode));
    const char *pattern;
    g_autofree char *text = list_nodes(job, &pattern, error);
    if (!text) {
        g_prefix_error(error, "cannot find the nodes of this job: ");
        return NULL;
    }
    g_autoptr(GPtrArray) names = find_all(pattern, text);
    for (guint i = 0; i < names->len; i++)
        if (!job_node(job, names->pdata[i]))
            g_array_append_val(job->nodes, (JobNode){.name = g_strdup(names->pdata[i])});
    if (job->slurm_id)
        read_shares(job);
    return g_steal_pointer(&job);
}

JobState job_state(const Job *job)
{
    g_autofree char *text = job->slurm_id ? describe(job->slurm_id) : g_strdup("");
    if (matches("^ +JobState=(SUSPENDED|STOPPED)", text))
        return JOB_SUSPENDED;
    return matches("^ +JobState=(?!RUNNING|RESIZING|CONFIGURING|SIGNALING)", text) ? JOB_OVER
                                                                                   : JOB_RUNNING;
}

void job_free(Job *job)
{
    for (guint i = 0; i < job->nodes->len; i++)
        g_free(g_array_index(job->nodes, JobNode, i).name);
    g_array_unref(job->nodes);
    g_free(job);
}

static bool is_name_of(const char *name, const char *longer)
{
    size_t length = strlen(name);
    return strncmp(name, longer, length) == 0 && (!longer[length] || longer[length] == '.');
}

JobNode *job_node(const Job *job, const char *name)
{
    for (guint i = 0; i < job->nodes->len; i++) {
        JobNode *node = &g_array_index(job->nodes, JobNode, i);
        if (is_name_of(name, node->name) || is_name_of(node->name, name))
            return node;
    }
    return NULL;
}
