/* cases.h - reads a JUnit file for the agent, so that the agent needs no reader of its own. */
#pragma once

/* Writes the file's attempts, in order, to "cases.json" in `folder`:
 *     {"cases": [[SUITE, NAME, OUTCOME, MESSAGE, TRACEBACK], ...]}
 * If the file is damaged, that holds {"problem": TEXT} instead. */
void python_cases_write(const char *junit_path, const char *folder);
