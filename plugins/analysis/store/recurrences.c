#include "plugins/analysis/store/recurrences.h"

#include <inttypes.h>

enum {
    FIRST_KEPT = 3,
    /* Later calls count as one fault, since a program may never count its steps. */
    CALLS_TOLD_APART = 16
};

typedef struct {
    /* Apart, so that harmless suspicions do not use up the room of the first errors. */
    uint64_t errors, others;
    uint64_t latest, latest_error; /* Ids of ops. */
} RecurringFault;

Recurrences *
recurrences_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static RecurringFault *
fault_of(Recurrences *recurrences, const TspOp *op)
{
    g_autofree char *key = g_strdup_printf("%" PRId64 " %" PRId64 " %s", op->rank,
                                           MIN(op->call, CALLS_TOLD_APART), op->name);
    RecurringFault *fault = g_hash_table_lookup(recurrences, key);
    if (fault == NULL)
        g_hash_table_insert(recurrences, g_steal_pointer(&key), fault = g_new0(RecurringFault, 1));
    return fault;
}

gboolean
recurrences_count(Recurrences *recurrences, const TspOp *op, gboolean is_error)
{
    RecurringFault *fault = fault_of(recurrences, op);
    if (!is_error)
        return ++fault->others <= FIRST_KEPT;
    /* An op may have several. */
    fault->errors += fault->latest_error != op->id;
    fault->latest_error = op->id;
    return fault->errors <= FIRST_KEPT;
}

uint64_t
recurrences_supersede(Recurrences *recurrences, const TspOp *op)
{
    RecurringFault *fault = fault_of(recurrences, op);
    uint64_t earlier = fault->latest;
    fault->latest = op->id;
    return earlier;
}

void
recurrences_count_late(Recurrences *recurrences, const TspOp *op)
{
    RecurringFault *fault = fault_of(recurrences, op);
    if (recurrences_count(recurrences, op, TRUE) && fault->latest == op->id)
        fault->latest = 0;
}
