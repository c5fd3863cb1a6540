/* The worker's parts that need no process: names, variables and ports. */
#include "proto/util/limits.h"
#include "worker/node/facts.h"
#include "worker/node/port.h"
#include "worker/process/environment.h"
#include "worker/task/match.h"
#include "worker/task/names.h"

#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

static void test_addresses(void)
{
    char *cases[][2] = {
        {"t[<function f at 0x7f3a5c2d1e40>]", "t[<function f at 0x...>]"},
        {"t[<A object at 0x1f3a2c0>-<B at 0xffff8e1c2d30>]", "t[<A object at 0x...>-<B at 0x...>]"},
        {"t_obj_at_0x55d0c2a1b2c0_cpu", "t_obj_at_0x..._cpu"},
        {"t[0x00007a3a5c2d1e40]", "t[0x...]"},
        {"t[0xdeadbeef]", NULL},
        {"t[0x7fffffffffff-0x7f0000000000-0xffffffffff00]", NULL},
        {"t[0x7fffffffffffffff-0x123456789ab0]", NULL},
        {"t[fault at 0xdeadbeef]", NULL},
        {"t[0x]0x", NULL},
        {"t[\xff]", "t[\xef\xbf\xbd]"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(GStrv) names = names_settle(cases[i], 1, NULL);
        g_assert_cmpstr(names[0], ==, cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

static void test_repeats(void)
{
    char *raw[] = {"a", "a#2", "a", "a", "a#2", "(load)"};
    g_auto(GStrv) names = names_settle(raw, G_N_ELEMENTS(raw), NULL);
    g_autofree char *all = g_strjoinv(" ", names);
    g_assert_cmpstr(all, ==, "a a#2 a#3 a#4 a#2#2 (load)#2");
}

static void test_long_names(void)
{
    g_autoptr(GString) stem = g_string_new(NULL);
    while (stem->len < 2 * LIMIT_NAME_BYTES)
        g_string_append(stem, "€");
    g_autofree char *one = g_strconcat(stem->str, "1", NULL);
    g_auto(GStrv) names = names_settle((char *[]){stem->str, one, one}, 3, NULL);
    g_assert_null(strchr(names[1], '#'));
    g_assert_true(g_str_has_suffix(names[2], "#2") && g_utf8_validate(names[2], -1, NULL));
    g_assert_cmpuint(strlen(names[2]), <=, LIMIT_NAME_BYTES);

    g_autoptr(GError) error = NULL;
    g_assert_null(names_settle(NULL, LIMIT_SUITE_TESTS + 1, &error));
    g_assert_nonnull(strstr(error->message, "the limit is"));
}

static void test_hash(void)
{
    Tf__TestList list = {.names = (char *[]){"ab", "c"}, .n_names = 2};
    g_autofree char *one = names_hash(&list);
    list.names = (char *[]){"a", "bc"};
    g_autofree char *other = names_hash(&list);
    g_assert_cmpstr(one, !=, other);
    list.fingerprints = (uint64_t[]){7};
    list.n_fingerprints = 1;
    g_autofree char *third = names_hash(&list);
    g_assert_cmpstr(third, !=, other);
}

/* Reads words such as "t0=ax": a name, and a letter for each half of its fingerprint. */
static Tf__TestList *parse_list(const char *text)
{
    Tf__TestList *list = message_new(&tf__test_list__descriptor);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        const char *sign = strchr(*word, '=');
        MESSAGE_APPEND(list, names, g_strndup(*word, strcspn(*word, "=")));
        MESSAGE_APPEND(list, fingerprints, sign ? (uint64_t)sign[1] << 32 | (uint64_t)sign[2] : 0);
    }
    return list;
}

static void test_matches(void)
{
    /* The run's list, the collected one, and what is found for each test. A "?" marks a guess. */
    const char *cases[][3] = {
        {"a b c", "c a d", "a - c"},
        {"t0=aa t1=bb t2=cc", "t0=cc t1=aa t2=bb", "t1 t2 t0"},
        {"t=aa t#2=bb", "t=bb t#2=aa", "t#2 t"},
        {"left=aa right=bb", "left=bb right=aa", "right left"},
        {"t0_x=aa t1_y=bb", "t0_y=bb t1_x=aa", "t1_x t0_y"},
        {"t1=bb", "t0=bb t1=cc t2=aa", "t0"},
        {"t0=aa t1=aa", "t0=aa t1=aa", "t0 t1"},
        {"gone=aa", "new=aa", "-"},
        {"t5=aa", "t7=bb", "-"},
        /* Random data. */
        {"t0=aa t1=bb", "t0=bx t1=ay", "t1 t0"},
        {"t0=aa t1=bb", "t0=aa t1=xx", "t0 t1"},
        {"small=aa large=ab", "small=ax large=ay", "small large"},
        {"t0=aa t1=ab t2=cc", "t0=ax t1=ay t2=cc", "t0? t1? t2"},
        {"t0=aa t1=bb t2=cc", "t0=cc t1=xx t2=yy", "t2? t1? t0"},
        /* The journal of an earlier release. */
        {"t0 t1", "t0=aa t1=bb", "t0 t1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Tf__TestList) wanted = parse_list(cases[i][0]);
        g_autoptr(Tf__TestList) collected = parse_list(cases[i][1]);
        g_autofree Match *matches = match_lists(wanted, collected);
        g_autoptr(GString) got = g_string_new(NULL);
        for (const Match *match = matches; match < matches + wanted->n_names; match++)
            g_string_append_printf(got, "%s%s ",
                                   match->test == MATCH_NONE ? "-" : collected->names[match->test],
                                   match->is_guess ? "?" : "");
        g_assert_cmpstr(g_strchomp(got->str), ==, cases[i][2]);
    }
}

static void expect_kept(const char *kept, const char *dropped)
{
    g_autofree char *both = g_strjoin(" ", dropped, kept, NULL);
    g_auto(GStrv) env = g_strsplit(both, " ", -1);
    g_auto(GStrv) clean = environment_without_launcher(env);
    g_autofree char *left = g_strjoinv(" ", clean);
    g_assert_cmpstr(left, ==, kept);
}

static void test_launcher_variables(void)
{
    expect_kept("OMPI_MCA_btl=self OMPI_MCA_pml=ob1 PMIX_MCA_gds=hash OPAL_PREFIX=/o "
                "OMPI_ALLOW_RUN_AS_ROOT=1 OMP_NUM_THREADS=3 PMIC=1 OPALS=2",
                "OMPI_COMM_WORLD_RANK=0 OMPI_MCA_ess=pmi OMPI_MCA_orte_hnp_uri=u PMIX_RANK=0 "
                "PMIX_SERVER_TMPDIR=/t OMPI_MCA_pmix=x PRTE_LAUNCHED=1 PSM2_DEVICES=self");
    expect_kept("SLURM_JOB_ID=1 SLURMD_NODENAME=n SLURM_CONF=c I_MPI_ROOT=/i",
                "PMI_RANK=0 PMI_FD=5 SLURM_JOBID=1 SLURM_NODELIST=n SLURM_STEP_ID=0 "
                "SLURM_PROCID=0 MPI_LOCALNRANKS=2");
    expect_kept("OMPI_MCA_orte_tmpdir_base=/t PSM2_DEVICES=self", "SLURM_NODELIST=n");
}

static void test_scheduler_variables(void)
{
    expect_kept("PBS_O_WORKDIR=/w PBS_JOBNAME=n",
                "PBS_JOBID=1 PBS_ENVIRONMENT=PBS_BATCH PBS_NODEFILE=f");
    expect_kept("LSF_BINDIR=/b LSB_JOBNAME=n",
                "LSB_JOBID=1 LSB_HOSTS=h LSB_MCPU_HOSTS=h LSB_DJOB_HOSTFILE=f LSB_DJOB_RANKFILE=f");
    expect_kept("FLUX_JOB_TMPDIR=/t", "FLUX_JOB_ID=f1 FLUX_URI=u FLUX_TASK_RANK=0 "
                                      "FLUX_PMI_LIBRARY_PATH=p OMPI_MCA_schizo=flux");
    expect_kept("PALS_ROOT=/p MPICH_GPU_SUPPORT_ENABLED=1",
                "PALS_RANKID=0 PALS_APID=a PALS_SPOOL_DIR=/s PMI_CONTROL_PORT=1");
    expect_kept("HYDRA_IFACE=lo HYDRA_FULL_ERROR=1",
                "HYDRA_BOOTSTRAP=slurm HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher "
                "I_MPI_HYDRA_BOOTSTRAP=lsf HYDRA_LAUNCHER_EXEC=/b/blaunch HYDRA_HOST_FILE=f");
    expect_kept("HYDRA_BOOTSTRAP=fork HYDRA_LAUNCHER=ssh OMPI_MCA_plm=^tm", "PMI_RANK=0");
}

static void test_secrets(void)
{
    char *env[] = {"SANDCASTLE=1",
                   "NCCL_DEBUG=INFO",
                   "PYTHONPATH=/a:/b",
                   "HF_HOME=/hub",
                   "CUDA_VISIBLE_DEVICES=0",
                   "TORCH_EXTENSIONS_DIR=/tmp/job7",
                   "PYTORCH_API_TOKEN=x",
                   "TORCH_db_password=x",
                   "PYTORCH_INDEX=https://me:x@example.org/",
                   "PYTORCH_STORE=https://example.org/?sig=x",
                   "PYTEST_ADDOPTS=-q --api-key x",
                   "PYTORCH_UPLOAD=ghp_0123456789abcdef",
                   NULL};
    g_autoptr(Tf__Environment) environment = message_new(&tf__environment__descriptor);
    facts_add_variables(environment, env);
    g_autoptr(GString) keys = g_string_new(NULL);
    for (size_t i = 0; i < environment->n_facts; i++)
        g_string_append_printf(keys, "%s ", environment->facts[i]->key);
    g_assert_cmpstr(keys->str, ==, "env.NCCL_DEBUG env.PYTHONPATH env.SANDCASTLE ");
}

static void test_ports(void)
{
    Port ports[500] = {0}; /* So many would collide by chance, were they not claimed. */
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(ports); i++) {
        g_assert_true(port_renew(&ports[i]));
        g_assert_true(g_hash_table_add(seen, GUINT_TO_POINTER(ports[i].number)));
    }

    uint16_t number = ports[0].number;
    struct sockaddr_in address = {AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}, {0}};
    int squatter = socket(AF_INET, SOCK_STREAM, 0);
    g_assert_cmpint(bind(squatter, (struct sockaddr *)&address, sizeof address), ==, 0);
    g_assert_true(port_renew(&ports[0]));
    g_assert_cmpuint(ports[0].number, !=, number);
    close(squatter);
    for (size_t i = 0; i < G_N_ELEMENTS(ports); i++)
        port_release(&ports[i]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/match/lists", test_matches);
    g_test_add_func("/names/addresses", test_addresses);
    g_test_add_func("/names/repeats", test_repeats);
    g_test_add_func("/names/long", test_long_names);
    g_test_add_func("/names/hash", test_hash);
    g_test_add_func("/environment/launcher", test_launcher_variables);
    g_test_add_func("/environment/scheduler", test_scheduler_variables);
    g_test_add_func("/facts/secrets", test_secrets);
    g_test_add_func("/port/distinct-and-free", test_ports);
    return g_test_run();
}
