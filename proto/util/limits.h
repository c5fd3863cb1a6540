/* limits.h - how large things may get. docs/reference/limits.md says what happens past each. */
#pragma once

enum {
    LIMIT_SUITES = 1000 * 1000,
    LIMIT_SUITE_TESTS = 2 * 1000 * 1000,
    LIMIT_RUN_TESTS = 20 * 1000 * 1000,
    LIMIT_SLOTS = 4096, /* On one rank. */
    LIMIT_RETRIES = 100,

    LIMIT_FORECASTS = 64, /* In one command. */
    LIMIT_FORECAST_NODES = 1024,
    LIMIT_FORECAST_GPUS = 64, /* On one node. */

    LIMIT_NAME_BYTES = 4096,
    LIMIT_LIST_BYTES = 128 << 20, /* All names of one suite. */
    LIMIT_MESSAGE_BYTES = 4096,
    LIMIT_TRACEBACK_BYTES = 32 << 10,
    LIMIT_OUTPUT_HEAD_BYTES = 16 << 10,
    LIMIT_OUTPUT_TAIL_BYTES = 48 << 10,

    LIMIT_CONFIG_BYTES = 16 << 20,
    LIMIT_KNOWN_FAILURES_BYTES = 128 << 20,

    /* What a stalled journal may have waiting: before no more work is handed out, and before the
     * failures that still come lose their output. */
    LIMIT_BACKLOG_BYTES = 16 << 20,
    LIMIT_BACKLOG_OUTPUT_BYTES = 256 << 20,

    LIMIT_RECORD_BYTES = 256 << 20, /* In the journal, and between ranks. */

    /* Slurm ends a job by signalling its ranks and their tests, in no order. Whatever such a signal
     * may have caused is held against nobody until the rest of the job has had this long to get it.
     */
    LIMIT_SIGNAL_SPREAD_MS = 1000,
};
