/* recorder.h - takes the records of a live run into its Run and, without delay, its journal.
 *
 * The disk is written on other threads: a file server that stalls must not stop the heartbeats.
 */
#pragma once

#include "reports/model/run.h"

#include <uv.h>

typedef struct Recorder Recorder;

/* Both are borrowed. With no journal, the run is only kept in memory. The session began
 * `age_ms` ago, which counts on the run's clock. */
Recorder *recorder_new(uv_loop_t *loop, Run *run, JournalWriter *journal, int64_t age_ms);

Run *recorder_run(const Recorder *recorder);

/* The time on the run's clock. */
int64_t recorder_now_ms(const Recorder *recorder);

void recorder_add(Recorder *recorder, const Tf__Record *record);

/* Whether the run's bulletin is old, and the disk has taken the last one. */
bool recorder_wants_bulletin(const Recorder *recorder);

/* Takes the text over, and puts it in the last one's place. Failing to is no error. */
void recorder_post_bulletin(Recorder *recorder, char *text);

/* Whether so much waits for the disk that no more work should be handed out. */
bool recorder_is_behind(const Recorder *recorder);

/* Whether a record could not be kept. recorder_close says why. */
bool recorder_has_failed(const Recorder *recorder);

/* Turns the loop until all is on disk, and frees the recorder. */
bool recorder_close(Recorder *recorder, GError **error);
