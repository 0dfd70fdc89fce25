#include "plugins/analysis/html/pools.h"

#include "lib/analysis/memory.h"

enum {
    MOST_POOLS = 1024,
    MOST_POINTS = 2048
};

static void
pool_free(PoolHistory *pool)
{
    g_free(pool->device);
    g_free(pool->kind);
    g_array_unref(pool->points);
    g_array_unref(pool->released);
    g_hash_table_unref(pool->live);
    g_free(pool);
}

GPtrArray *
pools_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)pool_free);
}

static PoolHistory *
find_pool(GPtrArray *pools, const TspMemory *memory)
{
    PoolHistory wanted = {.rank = memory->rank, .is_sampled = memory->action == TSP_MEMORY_SAMPLE};
    PoolHistory *named = NULL;
    for (guint i = 0; i < pools->len; i++) {
        PoolHistory *pool = pools->pdata[i];
        if (pool->rank != wanted.rank || pool->is_sampled != wanted.is_sampled)
            continue;
        if (memory_releases_from(memory, pool->device, pool->live))
            return pool;
        if (g_strcmp0(pool->device, memory->device) == 0 &&
            g_strcmp0(pool->kind, memory->kind) == 0)
            named = pool;
    }
    if (named != NULL || pools->len == MOST_POOLS)
        return named;
    wanted.device = g_strdup(memory->device);
    wanted.kind = g_strdup(memory->kind);
    wanted.stride = 1;
    wanted.points = g_array_new(FALSE, FALSE, sizeof(PoolPoint));
    wanted.released = g_array_new(FALSE, FALSE, sizeof(PoolBlock));
    wanted.live = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_ptr_array_add(pools, g_memdup2(&wanted, sizeof wanted));
    return pools->pdata[pools->len - 1];
}

static PoolPoint
higher(PoolPoint first, PoolPoint second)
{
    PoolPoint point = second.used > first.used ? second : first;
    point.reserved = MAX(first.reserved, second.reserved);
    return point;
}

static void
add_point(PoolHistory *pool, PoolPoint point)
{
    PoolPoint *points = (PoolPoint *)(void *)pool->points->data;
    if (point.event == MOST_POINTS * pool->stride) {
        for (size_t i = 0; i < MOST_POINTS / 2; i++)
            points[i] = higher(points[2 * i], points[2 * i + 1]);
        g_array_set_size(pool->points, MOST_POINTS / 2);
        pool->stride *= 2;
    }
    if (point.event % pool->stride == 0)
        g_array_append_val(pool->points, point);
    else
        points[pool->points->len - 1] = higher(points[pool->points->len - 1], point);
    if (point.event == 0 || point.used > pool->peak.used)
        pool->peak = point;
}

static int
compare_blocks(const void *a, const void *b, void *peak_event)
{
    const PoolBlock *left = a, *right = b;
    uint64_t peak = *(uint64_t *)peak_event;
    int order = (right->first_event <= peak && peak < right->last_event) -
                (left->first_event <= peak && peak < left->last_event);
    return order != 0 ? order : (right->bytes > left->bytes) - (right->bytes < left->bytes);
}

static void
trim_blocks(PoolHistory *pool, guint most)
{
    g_array_sort_with_data(pool->released, compare_blocks, &pool->peak.event);
    if (pool->released->len > most) {
        pool->omitted_blocks += pool->released->len - most;
        g_array_set_size(pool->released, most);
    }
}

static void
release(PoolHistory *pool, void *key)
{
    PoolBlock *block = g_hash_table_lookup(pool->live, key);
    if (block == NULL)
        return;
    block->last_event = pool->events;
    pool->used -= (double)block->bytes;
    g_array_append_val(pool->released, *block);
    g_hash_table_remove(pool->live, key);
    if (pool->released->len >= 2 * MOST_BLOCKS)
        trim_blocks(pool, MOST_BLOCKS);
}

void
pools_add(GPtrArray *pools, const TspMemory *memory, uint64_t op)
{
    PoolHistory *pool = find_pool(pools, memory);
    if (pool == NULL)
        return;
    void *key = memory_buffer_key(memory);
    if (pool->is_sampled)
        pool->used = (double)memory->allocated;
    else
        release(pool, key);
    if (memory->action == TSP_MEMORY_ALLOCATE) {
        PoolBlock block = {memory->address, memory->bytes, op, pool->events, UINT64_MAX};
        g_hash_table_insert(pool->live, key, g_memdup2(&block, sizeof block));
        pool->used += (double)memory->bytes;
    }
    add_point(pool,
              (PoolPoint){pool->events++, op, memory->step, pool->used, (double)memory->reserved});
}

const GArray *
pool_select_blocks(PoolHistory *pool, guint most)
{
    GHashTableIter blocks;
    g_hash_table_iter_init(&blocks, pool->live);
    for (void *block; g_hash_table_iter_next(&blocks, NULL, &block);)
        g_array_append_vals(pool->released, block, 1);
    g_hash_table_remove_all(pool->live);
    trim_blocks(pool, most);
    return pool->released;
}
