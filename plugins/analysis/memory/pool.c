#include "plugins/analysis/memory/pool.h"

#include "lib/analysis/memory.h"

enum {
    FEWEST_IDLE_OPS = 3
};

static GArray *
array_of(size_t size)
{
    return g_array_new(FALSE, FALSE, (guint)size);
}

MemoryPool *
pool_new(const TspMemory *memory)
{
    /* A framework's tensors on the host lie in a heap that holds much else. */
    gboolean is_in_heap =
        g_strcmp0(memory->kind, "tensor") == 0 && g_strcmp0(memory->device, "cpu") == 0;
    MemoryPool *pool = g_new(MemoryPool, 1);
    *pool = (MemoryPool){memory_name(memory),
                         g_strdup(memory->device),
                         g_strdup(memory->kind),
                         memory->rank,
                         .live = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                         .released_since_peak = array_of(sizeof(TrackedBuffer)),
                         .released_lately = array_of(sizeof(TrackedBuffer)),
                         .idlest = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                         .holes = is_in_heap ? NULL : holes_new()};
    for (Period period = 0; period < PERIOD_COUNT; period++) {
        pool->tracked[period] = array_of(sizeof(Point));
        pool->sampled[period] = array_of(sizeof(Point));
    }
    return pool;
}

void
pool_free(MemoryPool *pool)
{
    for (Period period = 0; period < PERIOD_COUNT; period++) {
        g_array_unref(pool->tracked[period]);
        g_array_unref(pool->sampled[period]);
    }
    g_hash_table_unref(pool->live);
    g_array_unref(pool->released_since_peak);
    g_array_unref(pool->released_lately);
    g_hash_table_unref(pool->idlest);
    g_clear_pointer(&pool->holes, holes_free);
    g_free(pool->name);
    g_free(pool->device);
    g_free(pool->kind);
    g_free(pool);
}

static double
waste_of(const TrackedBuffer *buffer)
{
    return (double)buffer->bytes * (double)buffer->idle_ops;
}

static void
note_idleness(MemoryPool *pool, TrackedBuffer *buffer, RunPosition place)
{
    buffer->idle_ops = place.position - buffer->last_use.position;
    if (buffer->last_use.op == NULL || buffer->is_parameter || buffer->idle_ops < FEWEST_IDLE_OPS)
        return;
    /* State that lasts from step to step, which only the program's end leaves unused. */
    if (buffer->is_reused && (double)buffer->last_use.step + 1 >= (double)place.step)
        return;
    const TrackedBuffer *worst = g_hash_table_lookup(pool->idlest, buffer->op);
    if (worst == NULL || waste_of(buffer) > waste_of(worst))
        g_hash_table_insert(pool->idlest, (void *)buffer->op, g_memdup2(buffer, sizeof *buffer));
}

/* Worst is the most free room outside the largest hole, where no large request can use it. */
static void
note_gaps(MemoryPool *pool, RunPosition place)
{
    Gaps gaps = pool->holes != NULL ? holes_measure(pool->holes) : (Gaps){0};
    const Gaps *worst = &pool->worst_gaps;
    uint64_t scattered = gaps.bytes - gaps.largest, most = worst->bytes - worst->largest;
    if (scattered < most || (scattered == most && gaps.bytes <= worst->bytes))
        return;
    pool->worst_gaps = gaps;
    pool->worst_gaps_place = place;
}

static void
release(MemoryPool *pool, void *key, RunPosition place)
{
    TrackedBuffer *buffer = g_hash_table_lookup(pool->live, key);
    if (buffer == NULL)
        return;
    pool->bytes -= buffer->bytes;
    buffer->is_released = TRUE;
    note_idleness(pool, buffer, place);
    if (pool->holes != NULL && buffer->bytes > 0)
        holes_vacate(pool->holes, buffer->address);
    if (buffer->allocation_index < pool->peak_allocation_index)
        g_array_append_val(pool->released_since_peak, *buffer);
    if (buffer->allocation_index < pool->step_allocation_index)
        g_array_append_val(pool->released_lately, *buffer);
    g_hash_table_remove(pool->live, key);
}

static TrackedBuffer *
allocate(MemoryPool *pool, const TspMemory *memory, RunPosition place)
{
    /* Holes count when something needs room, not while a program frees everything at its end. */
    note_gaps(pool, place);
    TrackedBuffer *buffer = g_new(TrackedBuffer, 1);
    *buffer = (TrackedBuffer){memory->bytes, memory->address, pool->allocations++};
    g_hash_table_insert(pool->live, memory_buffer_key(memory), buffer);
    pool->has_addresses |= memory->address != 0;
    if (pool->holes != NULL && buffer->bytes > 0 &&
        !holes_occupy(pool->holes, buffer->address, buffer->bytes))
        g_clear_pointer(&pool->holes, holes_free);
    pool->bytes += buffer->bytes;
    if (pool->bytes > pool->peak.allocated) {
        pool->peak = (Usage){pool->bytes, .place = place};
        pool->peak_allocation_index = pool->allocations;
        g_array_set_size(pool->released_since_peak, 0);
    }
    return buffer;
}

static void
sample(MemoryPool *pool, Usage usage)
{
    if (pool->samples++ == 0 || usage.allocated > pool->most_allocated.allocated)
        pool->most_allocated = usage;
    if (usage.reserved > pool->most_reserved.reserved)
        pool->most_reserved = usage;
    pool->latest_sample = usage;
    pool->is_sample_fresh[BY_STEP] = pool->is_sample_fresh[BY_ROUND] = TRUE;
}

TrackedBuffer *
pool_observe(MemoryPool *pool, const TspMemory *memory, RunPosition place)
{
    if (memory->action == TSP_MEMORY_SAMPLE) {
        sample(pool, (Usage){memory->allocated, memory->reserved, place});
        return NULL;
    }
    /* A second allocation at one place shows that the first is gone. */
    release(pool, memory_buffer_key(memory), place);
    return memory->action == TSP_MEMORY_ALLOCATE ? allocate(pool, memory, place) : NULL;
}

void
pool_mark(MemoryPool *pool, Period period, int64_t number, gboolean has_new_shape)
{
    Point point = {
        {[MEASURE_BYTES] = (double)pool->bytes, [MEASURE_BUFFERS] = g_hash_table_size(pool->live)},
        number,
        pool->allocations,
        has_new_shape};
    GArray *tracked = pool->tracked[period];
    const Point *last = tracked->len > 0 ? &g_array_index(tracked, Point, tracked->len - 1) : NULL;
    /* There may be millions of outermost ops, and most change nothing. */
    gboolean is_repeat = period == BY_ROUND && last != NULL &&
                         last->allocation_index == point.allocation_index &&
                         last->values[MEASURE_BUFFERS] == point.values[MEASURE_BUFFERS];
    if (pool->allocations > 0 && !is_repeat)
        g_array_append_val(tracked, point);
    point.values[MEASURE_BYTES] = (double)pool->latest_sample.allocated;
    point.values[MEASURE_RESERVED] = (double)pool->latest_sample.reserved;
    if (pool->is_sample_fresh[period])
        g_array_append_val(pool->sampled[period], point);
    pool->is_sample_fresh[period] = FALSE;
}

/* A count of buffers holds until it changes, but a sample says nothing of a later round. */
static void
keep_rounds(GArray **points, Rounds rounds, const gboolean *has_new_shape, gboolean holds)
{
    g_autoptr(GArray) all = *points;
    *points = array_of(sizeof(Point));
    for (guint round = 0, next = 0; round < rounds.count; round++) {
        int64_t end = rounds.first + (int64_t)(round + 1) * rounds.length;
        while (next < all->len && g_array_index(all, Point, next).step <= end)
            next++;
        if (next == 0)
            continue;
        Point point = g_array_index(all, Point, next - 1);
        if (!holds && point.step <= end - rounds.length)
            continue;
        point.step = round;
        point.has_new_shape = has_new_shape[round];
        g_array_append_val(*points, point);
    }
}

void
pool_keep_rounds(MemoryPool *pool, Rounds rounds, const gboolean *has_new_shape)
{
    keep_rounds(&pool->tracked[BY_ROUND], rounds, has_new_shape, TRUE);
    keep_rounds(&pool->sampled[BY_ROUND], rounds, has_new_shape, FALSE);
}

void
pool_forget_releases(MemoryPool *pool)
{
    pool->step_allocation_index = pool->allocations;
    g_array_set_size(pool->released_lately, 0);
}

void
pool_conclude(MemoryPool *pool, RunPosition place)
{
    note_gaps(pool, place);
    GHashTableIter buffers;
    g_hash_table_iter_init(&buffers, pool->live);
    for (void *buffer; g_hash_table_iter_next(&buffers, NULL, &buffer);)
        note_idleness(pool, buffer, place);
}

static int
compare_allocation_order(const void *a, const void *b)
{
    const TrackedBuffer *left = a, *right = b;
    return (left->allocation_index > right->allocation_index) -
           (left->allocation_index < right->allocation_index);
}

/* In the order of their allocation, so that no report depends on that of a hash table. */
static GArray *
list_buffers(GHashTable *table, const GArray *more)
{
    GArray *buffers = array_of(sizeof(TrackedBuffer));
    if (more != NULL)
        g_array_append_vals(buffers, more->data, more->len);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, table);
    for (void *buffer; g_hash_table_iter_next(&entries, NULL, &buffer);)
        g_array_append_vals(buffers, buffer, 1);
    g_array_sort(buffers, compare_allocation_order);
    return buffers;
}

static int
compare_sites(const void *a, const void *b)
{
    const Site *left = a, *right = b;
    return (left->bytes < right->bytes) - (left->bytes > right->bytes);
}

static GArray *
gather_sites(const MemoryPool *pool, const GArray *released, uint64_t from, uint64_t to)
{
    g_autoptr(GArray) buffers = list_buffers(pool->live, released);
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GArray *sites = array_of(sizeof(Site));
    for (guint i = 0; i < buffers->len; i++) {
        const TrackedBuffer *buffer = &g_array_index(buffers, TrackedBuffer, i);
        if (buffer->allocation_index < from || buffer->allocation_index >= to)
            continue;
        char *key = g_strdup_printf("%p %p", (void *)buffer->op, (void *)buffer->tensor);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
        if (number == 0)
            number = g_array_append_vals(sites, &(Site){buffer->op, buffer->tensor}, 1)->len;
        g_hash_table_insert(numbers, key, GUINT_TO_POINTER(number));
        Site *site = &g_array_index(sites, Site, number - 1);
        site->count++;
        site->bytes += buffer->bytes;
        if (buffer->last_use.op != NULL && !buffer->is_parameter &&
            buffer->last_use.position < pool->peak.place.position)
            site->idle_bytes += buffer->bytes;
    }
    g_array_sort(sites, compare_sites);
    return sites;
}

GArray *
pool_alive_at_peak(const MemoryPool *pool)
{
    return gather_sites(pool, pool->released_since_peak, 0, pool->peak_allocation_index);
}

GArray *
pool_survivors(const MemoryPool *pool, uint64_t from, uint64_t to)
{
    return gather_sites(pool, pool->released_lately, from, to);
}

static int
compare_waste(const void *a, const void *b)
{
    return (waste_of(a) < waste_of(b)) - (waste_of(a) > waste_of(b));
}

GArray *
pool_idle_buffers(const MemoryPool *pool, uint64_t ops_a_step)
{
    g_autoptr(GArray) buffers = list_buffers(pool->idlest, NULL);
    GArray *idle = array_of(sizeof(TrackedBuffer));
    for (guint i = 0; i < buffers->len; i++) {
        const TrackedBuffer *buffer = &g_array_index(buffers, TrackedBuffer, i);
        if (buffer->idle_ops >= ops_a_step / 4 && buffer->bytes >= pool->peak.allocated / 100)
            g_array_append_vals(idle, buffer, 1);
    }
    g_array_sort(idle, compare_waste);
    return idle;
}
