/* quota.h - shares the rows of a short list, so that one broken suite does not hide the others. */
#pragma once

#include <glib.h>

/* Lowers the counts until they add up to at most `room`. It goes to the first item of each group,
 * then to the second of each, and so on. */
void quota_share(size_t *counts, size_t n_groups, size_t room);

/* At most `room` of the items, in their order, shared likewise among the runs of neighbours that
 * are of the `same_group`. The array borrows them. */
GPtrArray *quota_sample(void *const *items, size_t count, size_t room, GEqualFunc same_group);
