/* Keeps the pending value of each memory, until that is overwritten or released. */
#include "plugins/analysis/origin/origin.h"

void
pending_free(Pending *pending)
{
    draft_unref(pending->draft);
    provisional_unref(pending->fault);
    g_free(pending);
}

Pending *
pending_at(const Origin *origin, uint64_t memory_id)
{
    return g_hash_table_size(origin->pending) > 0 ? g_hash_table_lookup(origin->pending, &memory_id)
                                                  : NULL;
}

Pending *
pending_find(const Origin *origin, const TspTensor *tensor)
{
    Pending *pending = tensor->memory_id != 0 ? pending_at(origin, tensor->memory_id) : NULL;
    return pending != NULL && pending->version == tensor->version ? pending : NULL;
}

Pending *
pending_add(Origin *origin, const TspTensor *tensor, Draft *draft, Provisional *fault)
{
    const TspOp *op = draft != NULL ? draft->op : NULL;
    if (op != NULL && (op->flags & TSP_OP_AMONG_UNSEEN) &&
        !g_hash_table_contains(origin->first_ids, op->name))
        g_hash_table_insert(origin->first_ids, g_strdup(op->name), GSIZE_TO_POINTER(op->id));
    Pending *pending = g_new(Pending, 1);
    *pending = (Pending){draft_ref(fault != NULL ? fault->draft : draft),
                         provisional_ref(fault),
                         (tensor->op->flags & TSP_OP_EAGER ? EAGER : 0) |
                             (is_untracked(tensor) ? UNTRACKED : 0),
                         tensor->memory_id,
                         tensor->version,
                         tensor->op->rank};
    g_hash_table_replace(origin->pending, &pending->memory_id, pending);
    return pending;
}

static gboolean
is_placeholder(const Origin *origin, const Pending *pending)
{
    return pending->fault != NULL && (facts_of(origin, pending) & PLACEHOLDER);
}

void
pending_patch(Origin *origin, const TspTensor *tensor)
{
    Pending *pending = pending_at(origin, tensor->memory_id);
    if (pending == NULL)
        return;
    pending->version = tensor->version;
    pending->facts |= PATCHED | (is_placeholder(origin, pending) ? READ : 0);
    if (pending->draft != NULL && pending->fault == NULL)
        pending->draft->facts |= PARTLY_WRITTEN;
}

static int
judge_and_remove(Origin *origin, const Pending *pending, gboolean is_excused)
{
    /* A buffer may be filled in several goes. */
    is_excused |= (pending->facts & READ) || (pending->draft != NULL && pending->fault == NULL &&
                                              (pending->draft->facts & UNWRITTEN));
    int status = is_excused ? 0 : judge(origin, pending, USE_NONE, NULL, 0);
    g_hash_table_remove(origin->pending, &pending->memory_id);
    return status;
}

int
pending_overwrite(Origin *origin, const TspTensor *tensor)
{
    const Pending *pending = pending_at(origin, tensor->memory_id);
    if (pending == NULL)
        return 0;
    /* One part after another may be filled with what is pending. */
    gboolean is_part = (pending->facts & EAGER) && (tensor->flags & TSP_TENSOR_PARTIAL);
    return judge_and_remove(origin, pending, is_part || is_placeholder(origin, pending));
}

int
pending_release(Origin *origin, uint64_t memory_id)
{
    const Pending *pending = pending_at(origin, memory_id);
    return pending != NULL && ((pending->facts & EAGER) || pending->fault != NULL)
               ? judge_and_remove(origin, pending, FALSE)
               : 0;
}

int
pending_conclude(Origin *origin)
{
    /* The last results first, since they are errors, and a draft is reported once. */
    for (int wanted = TRUE; wanted >= FALSE; wanted--) {
        GHashTableIter all;
        g_hash_table_iter_init(&all, origin->pending);
        for (Pending *pending; g_hash_table_iter_next(&all, NULL, (void **)&pending);) {
            const History *history = history_of(origin, pending->rank);
            gboolean is_last =
                history->last_was_infinite && history->last_memory == pending->memory_id;
            if (is_last == wanted && !(pending->facts & READ) &&
                judge(origin, pending, USE_NONE, NULL, is_last ? LAST : 0) < 0)
                return -1;
        }
    }
    return 0;
}
