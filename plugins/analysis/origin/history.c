/* What stands in for the data flow where that is not seen: on one rank, and between ranks. */
#include "lib/base/communication.h"
#include "plugins/analysis/origin/origin.h"

enum {
    MOST_COLLECTIVES = 1 << 16
};

void
history_free(History *history)
{
    draft_unref(history->infinity);
    provisional_unref(history->scaled);
    g_free(history);
}

History *
history_of(Origin *origin, int64_t rank)
{
    if (origin->history != NULL && origin->history->rank == rank)
        return origin->history;
    History *history = g_hash_table_lookup(origin->histories, &rank);
    if (history == NULL) {
        history = g_memdup2(&(History){rank}, sizeof *history);
        g_hash_table_insert(origin->histories, &history->rank, history);
    }
    return history;
}

uint64_t
history_recent_fault(const History *history, const TspOp *op)
{
    return op->step - 1 <= history->fault_step ? history->fault : 0;
}

static gboolean
is_condition(const History *history, const TspTensor *tensor)
{
    for (guint i = 0; i < G_N_ELEMENTS(history->conditions) && tensor->memory_id != 0; i++) {
        if (history->conditions[i].memory_id == tensor->memory_id &&
            history->conditions[i].version == tensor->version)
            return TRUE;
    }
    return tensor->view.dtype == TSP_BOOL;
}

gboolean
history_are_conditions(const History *history, const GPtrArray *inputs)
{
    for (guint i = 0; i < inputs->len; i++) {
        if (!is_condition(history, inputs->pdata[i]))
            return FALSE;
    }
    return inputs->len > 0;
}

void
history_add_condition(History *history, const TspTensor *tensor)
{
    guint place = history->condition_count++ % G_N_ELEMENTS(history->conditions);
    history->conditions[place].memory_id = tensor->memory_id;
    history->conditions[place].version = tensor->version;
}

void
collective_free(Collective *collective)
{
    draft_unref(collective->unknown);
    draft_unref(collective->infinity);
    g_free(collective);
}

Collective *
collective_of(Origin *origin, const TspOp *op)
{
    if (op->group == NULL)
        return NULL;
    g_autofree char *key = communication_key(op);
    Collective *collective = g_hash_table_lookup(origin->collectives, key);
    if (collective == NULL && g_hash_table_size(origin->collectives) >= MOST_COLLECTIVES)
        g_hash_table_remove_all(origin->collectives);
    if (collective == NULL)
        g_hash_table_insert(origin->collectives, g_steal_pointer(&key),
                            collective = g_new0(Collective, 1));
    return collective;
}
