/* tasks.h - the tasks that are live, and the time that each suite's tasks have taken. */
#pragma once

#include "runner/sched/base/task.h"

typedef struct TaskTable TaskTable;

TaskTable *tasks_new(uint32_t n_suites, uint32_t first_id);
void tasks_free(TaskTable *tasks); /* All tasks must have been removed. */

/* The table owns the task until it is removed. */
SchedTask *tasks_add(TaskTable *tasks, uint32_t suite, Booking booking, int64_t now_ms);
void tasks_remove(TaskTable *tasks, SchedTask *task, int64_t now_ms);

SchedTask *tasks_find(const TaskTable *tasks, uint32_t id); /* NULL if it is not live. */
const GList *tasks_all(const TaskTable *tasks);             /* Of SchedTask, the oldest first. */
uint32_t tasks_of_suite(const TaskTable *tasks, uint32_t suite);
uint64_t tasks_spent_ms(const TaskTable *tasks, uint32_t suite, int64_t now_ms);
