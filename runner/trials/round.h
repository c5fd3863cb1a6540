/* round.h - chooses the subjects of a suite's next trials, and sorts them into processes. */
#pragma once

#include "runner/trials/budget.h"
#include "runner/trials/inquiry.h"
#include "runner/trials/trial.h"

/* Returns an array of Trial, which frees its items. It is empty if the inquiry is over. */
GPtrArray *round_plan(Inquiry *inquiry, Budget *budget);
