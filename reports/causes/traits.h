/* traits.h - what the tests of a cause have in common: operator, dtype, device, node and GPU. */
#pragma once

#include "reports/model/run.h"

/* In which of these the run's tests differ at all. What all of them share tells nothing. */
typedef struct Variety Variety;
Variety *traits_variety(const Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Variety, g_free)

/* Returns "all linalg_svd, complex64, on CUDA" for an array of RunTest, to be freed; or NULL.
 */
char *traits_shared(const GPtrArray *tests, const Variety *variety);
