#include "runner/sched/suites/tasks.h"

typedef struct {
    uint32_t live;
    int64_t time_ms; /* The tasks' ends less their starts; live ones lack their end. */
} SuiteTasks;

struct TaskTable {
    GQueue all;
    GHashTable *links; /* From an id to its link in `all`. */
    SuiteTasks *suites;
    uint32_t next_id;
};

TaskTable *tasks_new(uint32_t n_suites, uint32_t first_id)
{
    TaskTable *tasks = g_new(TaskTable, 1);
    *tasks = (TaskTable){
        .links = g_hash_table_new(NULL, NULL),
        .suites = g_new0(SuiteTasks, n_suites),
        .next_id = first_id,
    };
    return tasks;
}

void tasks_free(TaskTable *tasks)
{
    g_hash_table_unref(tasks->links);
    g_free(tasks->suites);
    g_free(tasks);
}

SchedTask *tasks_add(TaskTable *tasks, uint32_t suite, Booking booking, int64_t now_ms)
{
    SchedTask *task = g_new(SchedTask, 1);
    *task = (SchedTask){.id = tasks->next_id++, .suite = suite, .booking = booking};
    g_queue_push_tail(&tasks->all, task);
    g_hash_table_insert(tasks->links, GUINT_TO_POINTER(task->id), tasks->all.tail);
    tasks->suites[suite].live++;
    tasks->suites[suite].time_ms -= now_ms;
    return task;
}

void tasks_remove(TaskTable *tasks, SchedTask *task, int64_t now_ms)
{
    tasks->suites[task->suite].live--;
    tasks->suites[task->suite].time_ms += now_ms;
    g_queue_delete_link(&tasks->all, g_hash_table_lookup(tasks->links, GUINT_TO_POINTER(task->id)));
    g_hash_table_remove(tasks->links, GUINT_TO_POINTER(task->id));
    g_free(task);
}

SchedTask *tasks_find(const TaskTable *tasks, uint32_t id)
{
    const GList *link = g_hash_table_lookup(tasks->links, GUINT_TO_POINTER(id));
    return link ? link->data : NULL;
}

const GList *tasks_all(const TaskTable *tasks)
{
    return tasks->all.head;
}

uint32_t tasks_of_suite(const TaskTable *tasks, uint32_t suite)
{
    return tasks->suites[suite].live;
}

uint64_t tasks_spent_ms(const TaskTable *tasks, uint32_t suite, int64_t now_ms)
{
    return (uint64_t)MAX(tasks->suites[suite].time_ms + tasks->suites[suite].live * now_ms, 0);
}
