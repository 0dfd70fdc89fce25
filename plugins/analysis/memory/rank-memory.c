#include "plugins/analysis/memory/rank-memory.h"

#include "lib/analysis/memory.h"

RankMemory *
rank_memory_new(const TspHost *host, int64_t rank, int64_t step)
{
    RankMemory *rank_memory = g_new(RankMemory, 1);
    *rank_memory = (RankMemory){
        rank,
        {.step = step},
        .pools = g_ptr_array_new_with_free_func((GDestroyNotify)pool_free),
        .texts = g_string_chunk_new(4096),
        .samples = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)host->release),
        .known_shapes = g_hash_table_new(NULL, NULL),
        .outer_ops = g_array_new(FALSE, FALSE, sizeof(OuterOp)),
        .host = host,
    };
    return rank_memory;
}

void
rank_memory_free(RankMemory *rank_memory)
{
    g_ptr_array_unref(rank_memory->pools);
    g_hash_table_unref(rank_memory->samples);
    g_string_chunk_free(rank_memory->texts);
    g_hash_table_unref(rank_memory->known_shapes);
    g_clear_pointer(&rank_memory->outer_ops, g_array_unref);
    g_free(rank_memory);
}

static uint64_t
mix(uint64_t hash, uint64_t word)
{
    return ((hash << 23 | hash >> 41) ^ word) * 0x9e3779b97f4a7c15u + 1;
}

static const char *
intern(RankMemory *rank_memory, const char *text)
{
    return g_string_chunk_insert_const(rank_memory->texts, text);
}

static void
mark_pools(RankMemory *rank_memory, Period period, int64_t number, gboolean has_new_shape)
{
    for (guint i = 0; i < rank_memory->pools->len; i++)
        pool_mark(rank_memory->pools->pdata[i], period, number, has_new_shape);
}

static void
end_step(RankMemory *rank_memory)
{
    mark_pools(
        rank_memory, BY_STEP, rank_memory->place.step,
        g_hash_table_add(rank_memory->known_shapes, GSIZE_TO_POINTER(rank_memory->step_shapes)));
    rank_memory->step_shapes = 0;
    rank_memory->periods++;
}

static void
enter_step(RankMemory *rank_memory, int64_t step)
{
    if (step == rank_memory->place.step)
        return;
    end_step(rank_memory);
    for (guint i = 0; i < rank_memory->pools->len; i++)
        pool_forget_releases(rank_memory->pools->pdata[i]);
    g_clear_pointer(&rank_memory->outer_ops, g_array_unref);
    rank_memory->place.step = step;
}

static void
add_outer_op(RankMemory *rank_memory, const char *name)
{
    if (rank_memory->outer_ops == NULL)
        return;
    mark_pools(rank_memory, BY_ROUND, rank_memory->outer_ops->len, FALSE);
    g_array_append_vals(rank_memory->outer_ops, &(OuterOp){name, rank_memory->place.position}, 1);
}

static void
begin_op(RankMemory *rank_memory, const TspOp *op)
{
    enter_step(rank_memory, op->step);
    rank_memory->place =
        (RunPosition){intern(rank_memory, op->name), op->step, rank_memory->place.position + 1};
    rank_memory->latest_op = op->id;
    rank_memory->output_count = 0;
    if (op->parent == 0)
        add_outer_op(rank_memory, rank_memory->place.op);
}

static void
use(RankMemory *rank_memory, TrackedBuffer *buffer, const char *op, const char *tensor)
{
    buffer->is_reused |=
        buffer->last_use.op != NULL && buffer->last_use.step != rank_memory->place.step;
    buffer->last_use = (RunPosition){op, rank_memory->place.step, rank_memory->place.position};
    buffer->op = buffer->op ?: op;
    buffer->tensor = buffer->tensor ?: intern(rank_memory, tensor);
}

static void
add_tensor(RankMemory *rank_memory, const TspTensor *tensor)
{
    uint64_t shape = mix(0, tensor->view.dtype);
    for (int32_t dim = 0; dim < tensor->view.ndim; dim++)
        shape = mix(shape, (uint64_t)tensor->view.shape[dim]);
    rank_memory->step_shapes = mix(rank_memory->step_shapes, shape);
    if (rank_memory->outer_ops != NULL && rank_memory->outer_ops->len > 0) {
        OuterOp *outer_op =
            &g_array_index(rank_memory->outer_ops, OuterOp, rank_memory->outer_ops->len - 1);
        outer_op->shapes = mix(outer_op->shapes, shape);
    }
    if (tensor->memory_id == 0)
        return;
    const char *op = intern(rank_memory, tensor->op->name);
    if (tensor->direction == TSP_OUTPUT && !g_hash_table_contains(rank_memory->samples, op)) {
        const TspTensor *kept =
            rank_memory->host->keep(rank_memory->host, tensor, TSP_KEEP_SUMMARY);
        if (kept != NULL)
            g_hash_table_insert(rank_memory->samples, (void *)op, (void *)kept);
    }
    if (tensor->direction == TSP_OUTPUT && rank_memory->output_count < RECENT_OUTPUTS) {
        rank_memory->outputs[rank_memory->output_count].memory_id = tensor->memory_id;
        rank_memory->outputs[rank_memory->output_count++].name = intern(rank_memory, tensor->name);
    }
    for (guint i = 0; i < rank_memory->pools->len; i++) {
        const MemoryPool *pool = rank_memory->pools->pdata[i];
        TrackedBuffer *buffer =
            g_hash_table_lookup(pool->live, GSIZE_TO_POINTER(tensor->memory_id));
        if (buffer == NULL)
            continue;
        use(rank_memory, buffer, op, tensor->name);
        if ((tensor->flags & TSP_TENSOR_PARAMETER) && !buffer->is_parameter) {
            buffer->is_parameter = TRUE;
            buffer->tensor = intern(rank_memory, tensor->name);
        }
    }
}

static MemoryPool *
find_pool(RankMemory *rank_memory, const TspMemory *memory)
{
    MemoryPool *named = NULL;
    for (guint i = 0; i < rank_memory->pools->len; i++) {
        MemoryPool *pool = rank_memory->pools->pdata[i];
        if (memory_releases_from(memory, pool->device, pool->live))
            return pool;
        if (g_strcmp0(pool->device, memory->device) == 0 &&
            g_strcmp0(pool->kind, memory->kind) == 0)
            named = pool;
    }
    if (named != NULL || memory->action == TSP_MEMORY_RELEASE)
        return named;
    g_ptr_array_add(rank_memory->pools, pool_new(memory));
    return rank_memory->pools->pdata[rank_memory->pools->len - 1];
}

static void
add_memory(RankMemory *rank_memory, const TspMemory *memory, const TspOp *op)
{
    enter_step(rank_memory, memory->step);
    MemoryPool *pool = find_pool(rank_memory, memory);
    if (pool == NULL)
        return;
    /* With neither steps nor ops, samples are all that marks time. */
    if (rank_memory->place.op == NULL && memory->action == TSP_MEMORY_SAMPLE &&
        pool == rank_memory->pools->pdata[0])
        add_outer_op(rank_memory, NULL);
    if (rank_memory->outer_ops != NULL && memory->action == TSP_MEMORY_ALLOCATE)
        pool_forget_releases(pool);
    RunPosition place = rank_memory->place;
    if (op != NULL)
        place = (RunPosition){intern(rank_memory, op->name), place.step, place.position};
    TrackedBuffer *buffer = pool_observe(pool, memory, place);
    if (buffer == NULL || op == NULL)
        return;
    buffer->op = place.op;
    for (guint i = 0; i < rank_memory->output_count; i++) {
        if (rank_memory->outputs[i].memory_id == memory->memory_id)
            use(rank_memory, buffer, place.op, rank_memory->outputs[i].name);
    }
}

void
rank_memory_observe(RankMemory *rank_memory, const TspEvent *event)
{
    if (event->type == TSP_EVENT_OP_BEGIN)
        begin_op(rank_memory, event->op);
    else if (event->type == TSP_EVENT_OP_END)
        rank_memory->place.is_after |= event->op->id == rank_memory->latest_op;
    else if (event->type == TSP_EVENT_TENSOR)
        add_tensor(rank_memory, event->tensor);
    else if (event->type == TSP_EVENT_MEMORY)
        add_memory(rank_memory, event->memory, event->op);
}

static void
find_rounds(RankMemory *rank_memory)
{
    mark_pools(rank_memory, BY_ROUND, rank_memory->outer_ops->len, FALSE);
    Rounds rounds = rank_memory->rounds = rounds_find(rank_memory->outer_ops);
    g_autofree gboolean *has_new_shape = g_new(gboolean, rounds.count);
    g_hash_table_remove_all(rank_memory->known_shapes);
    for (guint round = 0, outer_op = rounds.first; round < rounds.count; round++) {
        uint64_t shapes = 0;
        for (guint i = 0; i < rounds.length; i++)
            shapes = mix(shapes, g_array_index(rank_memory->outer_ops, OuterOp, outer_op++).shapes);
        has_new_shape[round] =
            g_hash_table_add(rank_memory->known_shapes, GSIZE_TO_POINTER(shapes));
    }
    for (guint i = 0; i < rank_memory->pools->len; i++)
        pool_keep_rounds(rank_memory->pools->pdata[i], rounds, has_new_shape);
    rank_memory->periods = MAX(rounds.count, 1);
}

void
rank_memory_conclude(RankMemory *rank_memory)
{
    end_step(rank_memory);
    if (rank_memory->outer_ops != NULL)
        find_rounds(rank_memory);
    for (guint i = 0; i < rank_memory->pools->len; i++)
        pool_conclude(rank_memory->pools->pdata[i], rank_memory->place);
}
