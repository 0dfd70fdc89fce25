/* Ties together the ops with which several ranks take part in one communication. */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <tenspect/events.h>

/* The same on each of those ranks. `op` must have a group. */
static inline char *
communication_key(const TspOp *op)
{
    gboolean sends = (op->flags & TSP_OP_SENDS) != 0, receives = (op->flags & TSP_OP_RECEIVES) != 0;
    int64_t from = sends ? op->rank : receives ? op->peer : -1;
    int64_t to = sends ? op->peer : receives ? op->rank : -1;
    return g_strdup_printf("%" PRId64 " %" PRId64 " %" PRId64 " %s", op->sequence, from, to,
                           op->group);
}
