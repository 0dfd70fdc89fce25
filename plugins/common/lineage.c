#include "plugins/common/lineage.h"

enum {
    MOST_NOTES = 10000
};

typedef struct {
    uint64_t memory_id, version, finding;
} Mark;

struct Lineage {
    const TspHost *host;
    GHashTable *ops;   /* OpState, by id. */
    GHashTable *marks; /* Mark, by memory id. */
    guint notes;
};

static void
op_state_free(OpState *state)
{
    g_ptr_array_unref(state->inputs);
    if (state->detail != NULL)
        state->free_detail(state->detail);
    g_free(state);
}

Lineage *
lineage_new(const TspHost *host)
{
    Lineage *lineage = g_new0(Lineage, 1);
    lineage->host = host;
    lineage->ops =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)op_state_free);
    lineage->marks = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    return lineage;
}

void
lineage_free(Lineage *lineage)
{
    g_hash_table_unref(lineage->ops);
    g_hash_table_unref(lineage->marks);
    g_free(lineage);
}

OpState *
lineage_op(Lineage *lineage, const TspOp *op)
{
    return op != NULL ? g_hash_table_lookup(lineage->ops, &op->id) : NULL;
}

OpState *
lineage_parent(Lineage *lineage, const TspOp *op)
{
    return g_hash_table_lookup(lineage->ops, &op->parent);
}

void
lineage_observe(Lineage *lineage, const TspEvent *event)
{
    OpState *state = lineage_op(lineage, event->op);
    if (event->type == TSP_EVENT_OP_BEGIN) {
        state = g_new0(OpState, 1);
        state->id = event->op->id;
        state->inputs = g_ptr_array_new_with_free_func((GDestroyNotify)lineage->host->release);
        g_hash_table_replace(lineage->ops, &state->id, state);
    } else if (event->type == TSP_EVENT_OP_END) {
        g_hash_table_remove(lineage->ops, &event->op->id);
    } else if (event->type == TSP_EVENT_FINDING && state != NULL) {
        state->explained |= event->finding->cause != 0;
        if (state->own == 0 && event->finding->severity == TSP_ERROR)
            state->own = event->finding->id;
        if (event->finding->severity == TSP_ERROR &&
            g_str_equal(event->finding->kind, "nonfinite") &&
            g_strcmp0(tsp_value_get(&event->finding->details, "direction")->text, "output") == 0)
            state->own_nonfinite = event->finding->id;
    }
}

void
lineage_mark(Lineage *lineage, const TspTensor *tensor, uint64_t finding)
{
    if (finding == 0 || tensor->memory_id == 0) {
        g_hash_table_remove(lineage->marks, &tensor->memory_id);
        return;
    }
    Mark *mark = g_memdup2(&(Mark){tensor->memory_id, tensor->version, finding}, sizeof *mark);
    g_hash_table_replace(lineage->marks, &mark->memory_id, mark);
}

uint64_t
lineage_cause(const Lineage *lineage, const TspTensor *tensor)
{
    const Mark *mark = g_hash_table_lookup(lineage->marks, &tensor->memory_id);
    return mark != NULL && mark->version == tensor->version ? mark->finding : 0;
}

gboolean
lineage_admit_note(Lineage *lineage)
{
    if (lineage->notes < MOST_NOTES)
        return ++lineage->notes > 0;
    lineage->host->notice(lineage->host, "only the first %d consequences are listed", MOST_NOTES);
    return FALSE;
}
