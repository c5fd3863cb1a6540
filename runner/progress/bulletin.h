/* bulletin.h - tells `testfan status` what the journal cannot: the time, and what is running. */
#pragma once

#include "reports/model/run.h"
#include "runner/sched/sched.h"

/* Returns "test_nn::test_conv on n3, for 5m02s", to be freed; or NULL for a task that is not
 * recorded. */
char *bulletin_line(const Run *run, const SchedBusy *busy, int64_t now_ms);

/* Returns the text of the run's BULLETIN_FILE_NAME, to be freed. */
char *bulletin_text(const Run *run, const Sched *sched, int64_t now_ms);
