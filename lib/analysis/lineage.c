#include "lib/analysis/lineage.h"

enum {
    MOST_NOTES = 10000
};

typedef struct {
    uint64_t memory_id, version, finding;
} FaultMark;

struct Lineage {
    const TspHost *host;
    GPtrArray *ops; /* OpState: those of the open ops, innermost last, and then spare ones. */
    guint open_count;
    GHashTable *marks; /* FaultMark, by memory id. */
    gboolean has_marked;
    guint notes;
};

static void
op_state_reset(OpState *state)
{
    if (state->inputs->len > 0)
        g_ptr_array_set_size(state->inputs, 0);
    if (state->detail != NULL)
        state->free_detail(state->detail);
    *state = (OpState){.inputs = state->inputs};
}

static void
op_state_free(OpState *state)
{
    op_state_reset(state);
    g_ptr_array_unref(state->inputs);
    g_free(state);
}

Lineage *
lineage_new(const TspHost *host)
{
    Lineage *lineage = g_new0(Lineage, 1);
    lineage->host = host;
    lineage->ops = g_ptr_array_new_with_free_func((GDestroyNotify)op_state_free);
    lineage->marks = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    return lineage;
}

void
lineage_free(Lineage *lineage)
{
    g_ptr_array_unref(lineage->ops);
    g_hash_table_unref(lineage->marks);
    g_free(lineage);
}

static OpState *
find_open(const Lineage *lineage, uint64_t id)
{
    /* Ids rise with depth, so the search can stop at the first that is not larger. */
    for (guint i = lineage->open_count; i-- > 0;) {
        OpState *state = lineage->ops->pdata[i];
        if (state->id <= id)
            return state->id == id ? state : NULL;
    }
    return NULL;
}

OpState *
lineage_op(Lineage *lineage, const TspOp *op)
{
    return op != NULL ? find_open(lineage, op->id) : NULL;
}

OpState *
lineage_parent(Lineage *lineage, const TspOp *op)
{
    return op->parent != 0 ? find_open(lineage, op->parent) : NULL;
}

static void
open_op(Lineage *lineage, uint64_t id)
{
    if (lineage->open_count == lineage->ops->len) {
        OpState spare = {
            .inputs = g_ptr_array_new_with_free_func((GDestroyNotify)lineage->host->release)};
        g_ptr_array_add(lineage->ops, g_memdup2(&spare, sizeof spare));
    }
    ((OpState *)lineage->ops->pdata[lineage->open_count++])->id = id;
}

static void
close_op(Lineage *lineage, OpState *state)
{
    void **states = lineage->ops->pdata;
    guint last = --lineage->open_count, place = last;
    while (states[place] != state)
        place--;
    for (; place < last; place++)
        states[place] = states[place + 1];
    op_state_reset(states[last] = state);
}

void
lineage_observe(Lineage *lineage, const TspEvent *event)
{
    if (event->type == TSP_EVENT_TENSOR)
        return;
    OpState *state = lineage_op(lineage, event->op);
    if (event->type == TSP_EVENT_OP_BEGIN) {
        open_op(lineage, event->op->id);
    } else if (event->type == TSP_EVENT_OP_END && state != NULL) {
        close_op(lineage, state);
    } else if (event->type == TSP_EVENT_MEMORY && event->memory->action == TSP_MEMORY_RELEASE) {
        g_hash_table_remove(lineage->marks, &event->memory->memory_id);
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
        if (lineage->has_marked)
            g_hash_table_remove(lineage->marks, &tensor->memory_id);
        return;
    }
    lineage->has_marked = TRUE;
    FaultMark *mark =
        g_memdup2(&(FaultMark){tensor->memory_id, tensor->version, finding}, sizeof *mark);
    g_hash_table_replace(lineage->marks, &mark->memory_id, mark);
}

void
lineage_keep_mark(Lineage *lineage, const TspTensor *tensor)
{
    FaultMark *mark = g_hash_table_lookup(lineage->marks, &tensor->memory_id);
    if (mark != NULL)
        mark->version = tensor->version;
}

uint64_t
lineage_cause(const Lineage *lineage, const TspTensor *tensor)
{
    const FaultMark *mark = g_hash_table_lookup(lineage->marks, &tensor->memory_id);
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
