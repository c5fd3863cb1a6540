/* strikes.h - finds the node or the test that kills one step after another.
 *
 * Each death is a strike against the node where it began, and against what was running there. The
 * first is not watched, because most runs never see a second. What ran in two deaths is a suspect,
 * and from then on runs alone. If it is there for a third, it is a killer, and its deaths no longer
 * count against any node.
 */
#pragma once

#include "proto/message.h"

/* A test or a load, on a node. */
typedef struct {
    uint64_t mark;
    char *name, *node;
} Underway;

Underway *underway_new(uint64_t mark, const char *name, const char *node);
void underway_free(Underway *underway);

typedef struct Strikes Strikes;

Strikes *strikes_new(void);
void strikes_free(Strikes *strikes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Strikes, strikes_free)

/* `node` is NULL if it is not known. `running` has what was under way on that node, or else on all.
 * Returns the one that is now found to be a killer, or NULL. */
const Underway *strikes_add_death(Strikes *strikes, const char *node, const GPtrArray *running);

/* Whether the node has been the scene of too many deaths that no killer explains. */
bool strikes_bar_node(const Strikes *strikes, const char *node);

/* Sets what an owned Step says of watching, suspects and killers. */
void strikes_instruct(const Strikes *strikes, Tf__Step *step);
