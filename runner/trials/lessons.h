/* lessons.h - spares a run the trials that an earlier one needed. */
#pragma once

#include "reports/model/run.h"

/* Makes the plan's suites do without the shortcuts that `earlier` blamed or did without. */
void lessons_apply(Tf__Plan *plan, const Run *earlier);
