#include "lib/ttnn/arena.h"

#include "lib/analysis/memory.h"

enum {
    /* Also the first address, since the visualizer does not draw a buffer at 0. */
    ALIGNMENT = 32,
    MOST_BUFFER_ROWS = 20 * 1000 * 1000,
    DEVICE_COLUMNS = 18
};

/* Where the visualizer's axis for DRAM ends. */
#define DRAM_BYTES ((uint64_t)8 << 30)
/* Sums of such sizes stay exact in a browser. */
#define LARGEST_BUFFER ((uint64_t)1 << 44)

typedef struct {
    TspValue columns[DEVICE_COLUMNS];
} DeviceRow;

/* An id is often an address, which another device or kind of memory may have too. */
typedef struct {
    char *device, *kind;
    int64_t rank;
    GHashTable *live; /* PlacedBuffer, by id. */
} MemorySpace;

struct Arena {
    ReportDraft *draft;
    GPtrArray *spaces;
    GPtrArray *by_address;   /* Their PlacedBuffer, until is_at_row_limit(). */
    GHashTable *described;   /* DeviceRow, by its name and by its backend's. */
    GHashTable *device_ids;  /* From 1, by rank and name. */
    GPtrArray *device_names; /* By id. */
    uint64_t rows;
    int64_t top; /* Above every buffer that was ever placed. */
};

static void
space_free(MemorySpace *space)
{
    g_hash_table_unref(space->live);
    g_free(space->device);
    g_free(space->kind);
    g_free(space);
}

Arena *
arena_new(ReportDraft *draft)
{
    Arena arena = {draft,
                   g_ptr_array_new_with_free_func((GDestroyNotify)space_free),
                   g_ptr_array_new(),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&arena, sizeof arena);
}

void
arena_free(Arena *arena)
{
    g_ptr_array_unref(arena->spaces);
    g_ptr_array_unref(arena->by_address);
    g_hash_table_unref(arena->described);
    g_hash_table_unref(arena->device_ids);
    g_ptr_array_unref(arena->device_names);
    g_free(arena);
}

/* A work-group's local memory is the nearest thing to a core's L1. */
static int64_t
property(const TspDevice *device, const char *column)
{
    const TspValue *own = tsp_value_get(&device->properties, column);
    const char *like = g_str_equal(column, "worker_l1_size")      ? "local_memory_bytes"
                       : g_str_equal(column, "num_compute_cores") ? "compute_units"
                                                                  : column;
    return (own->type != TSP_VALUE_NONE ? own : tsp_value_get(&device->properties, like))->integer;
}

void
arena_see_device(Arena *arena, const TspDevice *device)
{
    DeviceRow row;
    g_auto(GStrv) columns = ttnn_column_names(TABLE_DEVICES);
    for (int column = 0; column < DEVICE_COLUMNS; column++)
        row.columns[column] = (TspValue)SQL_INT(property(device, columns[column]));
    const char *names[] = {device->name, device->backend};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (names[i] != NULL)
            g_hash_table_insert(arena->described, g_strdup(names[i]), g_memdup2(&row, sizeof row));
    }
}

static int64_t
device_id(Arena *arena, const char *name, int64_t rank)
{
    g_autofree char *key = g_strdup_printf("%" G_GINT64_FORMAT " %s", rank, name);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(arena->device_ids, key));
    if (number == 0) {
        g_ptr_array_add(arena->device_names, g_strdup(name));
        number = arena->device_names->len;
        g_hash_table_insert(arena->device_ids, g_steal_pointer(&key), GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static int64_t
end_of(const PlacedBuffer *buffer)
{
    return (buffer->address + MAX(buffer->bytes, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Past the limit no gaps are searched for, which would take quadratic time with many buffers. */
static gboolean
is_at_row_limit(const Arena *arena)
{
    return arena->rows >= MOST_BUFFER_ROWS;
}

/*
 * A host's or a GPU's addresses lie far off the visualizer's axis, so a buffer gets the first gap
 * that fits. The visualizer ties tensors to buffers by address alone, so all devices share these.
 */
static void
place(Arena *arena, PlacedBuffer *buffer)
{
    GPtrArray *all = arena->by_address;
    int64_t free_from = ALIGNMENT;
    guint at = 0;
    for (; at < all->len; at++) {
        const PlacedBuffer *next = all->pdata[at];
        if (next->address >= (buffer->address ?: free_from + MAX(buffer->bytes, 1)))
            break;
        free_from = MAX(free_from, end_of(next));
    }
    buffer->address = buffer->address ?: free_from;
    g_ptr_array_insert(all, (int)at, buffer);
}

static MemorySpace *
find_space(Arena *arena, const TspMemory *memory)
{
    MemorySpace *named = NULL;
    for (guint i = 0; i < arena->spaces->len; i++) {
        MemorySpace *space = arena->spaces->pdata[i];
        if (space->rank != memory->rank)
            continue;
        if (memory_releases_from(memory, space->device, space->live))
            return space;
        if (g_strcmp0(space->device, memory->device) == 0 &&
            g_strcmp0(space->kind, memory->kind) == 0)
            named = space;
    }
    if (named == NULL) {
        named = g_new(MemorySpace, 1);
        *named = (MemorySpace){g_strdup(memory->device), g_strdup(memory->kind), memory->rank,
                               g_hash_table_new_full(NULL, NULL, NULL, g_free)};
        g_ptr_array_add(arena->spaces, named);
    }
    return named;
}

void
arena_see_memory(Arena *arena, const TspMemory *memory)
{
    if (memory->action != TSP_MEMORY_ALLOCATE && memory->action != TSP_MEMORY_RELEASE)
        return;
    void *key = memory_buffer_key(memory);
    GHashTable *live = find_space(arena, memory)->live;
    PlacedBuffer *buffer = g_hash_table_lookup(live, key);
    if (buffer != NULL) {
        if (!is_at_row_limit(arena))
            g_ptr_array_remove(arena->by_address, buffer);
        g_hash_table_remove(live, key);
    }
    if (memory->action == TSP_MEMORY_RELEASE)
        return;
    int type = ttnn_buffer_type(memory->kind);
    gboolean keeps_address = type >= 0 && memory->address < DRAM_BYTES;
    buffer = g_new(PlacedBuffer, 1);
    *buffer = (PlacedBuffer){device_id(arena, memory->device ?: "", memory->rank),
                             keeps_address ? (int64_t)memory->address : 0,
                             (int64_t)MIN(memory->bytes, LARGEST_BUFFER), memory->rank,
                             MAX(type, BUFFER_DRAM)};
    g_hash_table_insert(live, key, buffer);
    if (is_at_row_limit(arena))
        buffer->address = buffer->address ?: arena->top;
    else
        place(arena, buffer);
    arena->top = MIN(MAX(arena->top, end_of(buffer)), G_MAXINT64 / 2);
}

const PlacedBuffer *
arena_find(const Arena *arena, const TspTensor *tensor)
{
    const PlacedBuffer *found = NULL;
    for (guint i = 0; tensor->memory_id != 0 && i < arena->spaces->len; i++) {
        const MemorySpace *space = arena->spaces->pdata[i];
        const PlacedBuffer *buffer =
            space->rank == tensor->op->rank
                ? g_hash_table_lookup(space->live, GSIZE_TO_POINTER(tensor->memory_id))
                : NULL;
        /* A tensor need not name its device. */
        if (buffer != NULL && g_strcmp0(space->device, tensor->device) == 0)
            return buffer;
        found = found ?: buffer;
    }
    return found;
}

void
arena_write_buffers(Arena *arena, int64_t operation, int64_t rank)
{
    const TspHost *host = arena->draft->report->host;
    if (is_at_row_limit(arena)) {
        host->notice(host,
                     "a report lists every live buffer for every operation, and this one stops "
                     "after %d million of them; select fewer steps or ops",
                     MOST_BUFFER_ROWS / 1000000);
        return;
    }
    for (guint i = 0; i < arena->by_address->len; i++) {
        const PlacedBuffer *buffer = arena->by_address->pdata[i];
        if (buffer->rank != rank)
            continue;
        arena->rows++;
        DRAFT_RUN(arena->draft, "INSERT INTO buffers VALUES (?, ?, ?, ?, ?)", SQL_INT(operation),
                  SQL_INT(buffer->device), SQL_INT(buffer->address), SQL_INT(buffer->bytes),
                  SQL_INT(buffer->type));
    }
}

void
arena_write_devices(Arena *arena)
{
    /* The visualizer warns of a report with none. */
    if (arena->device_names->len == 0)
        device_id(arena, "", 0);
    for (guint id = 0; id < arena->device_names->len; id++) {
        const DeviceRow *known =
            g_hash_table_lookup(arena->described, arena->device_names->pdata[id]);
        DeviceRow row;
        for (int column = 0; column < DEVICE_COLUMNS; column++)
            row.columns[column] = known != NULL ? known->columns[column] : (TspValue)SQL_INT(0);
        row.columns[COLUMN_ID].integer = id;
        draft_run(arena->draft, "INSERT INTO devices VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                  row.columns, DEVICE_COLUMNS);
    }
}
