/* places.h - compares the copies of a suite that runs on each node or GPU. */
#pragma once

#include "reports/model/run.h"

/* Returns a sentence for each copy that passed, and took much longer than most others that did. */
GPtrArray *places_find_slow(const Run *run);
