/* commands.h - the commands of testfan, one in each file of this room.
 *
 * A command parses its own options, calls the other layers, and returns an exit status. Those that
 * run tests go through a Session, on rank 0. The others read run folders and print. No command
 * knows another, and main.c finds them by name.
 */
#pragma once

#include "runner/cli/command.h"

extern const Command run_command, resume_command, rerun_command, replay_command, list_command,
    status_command, report_command, diff_command, history_command, known_command, import_command,
    doctor_command, forecast_command;
