/* lineage.h - finding the runs that a run refers to. A path says where to look, and an id whether
 * the right run is there. The caller frees the results. */
#pragma once

#include "proto/message.h"

/* Returns the folder, that of its parent, and so on up to the first run. */
GPtrArray *lineage_of(const char *folder, GError **error);

/* Returns the folder of the baseline of the run in `folder`. It is also looked for beside that
 * run, since folders of runs are moved together. */
char *lineage_find_baseline(const char *folder, const Tf__Settings *settings, GError **error);
