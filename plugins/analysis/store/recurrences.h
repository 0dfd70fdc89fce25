/* A fault that recurs keeps its values for its first few times and for its latest. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

typedef GHashTable Recurrences;

Recurrences *recurrences_new(void);
/* Counts an error of `op`, or a lesser reason to keep it. Returns whether it is among the first. */
gboolean recurrences_count(Recurrences *recurrences, const TspOp *op, gboolean is_error);
/* Makes `op` the latest of its fault. Returns the id of the op that it supersedes, or 0. */
uint64_t recurrences_supersede(Recurrences *recurrences, const TspOp *op);
/* For an error that was found after its op had ended: if it is among the first, it stays. */
void recurrences_count_late(Recurrences *recurrences, const TspOp *op);
