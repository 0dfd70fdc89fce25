#include "lib/trace/levels.h"

#include "lib/analysis/memory.h"

#include <inttypes.h>

static void
level_free(MemoryLevel *level)
{
    g_hash_table_unref(level->sizes);
    g_free(level->device);
    g_free(level->name);
    g_free(level);
}

Levels *
levels_new(void)
{
    Levels *levels = g_new0(Levels, 1);
    levels->by_key =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)level_free);
    return levels;
}

void
levels_free(Levels *levels)
{
    g_hash_table_unref(levels->by_key);
    g_free(levels);
}

static gboolean
holds_released(G_GNUC_UNUSED void *key, void *value, void *context)
{
    const MemoryLevel *level = value;
    const TspMemory *memory = context;
    return level->rank == memory->rank && memory_releases_from(memory, level->device, level->sizes);
}

void
levels_observe(Levels *levels, const TspEvent *event)
{
    if (event->type != TSP_EVENT_MEMORY)
        return;
    const TspMemory *memory = event->memory;
    gboolean is_sample = memory->action == TSP_MEMORY_SAMPLE;
    g_autofree char *name = memory_name(memory);
    g_autofree char *key = g_strdup_printf("%" PRId64 " %d %s", memory->rank, is_sample, name);
    MemoryLevel *level = memory->action == TSP_MEMORY_RELEASE
                             ? g_hash_table_find(levels->by_key, holds_released, (void *)memory)
                             : NULL;
    level = level ?: g_hash_table_lookup(levels->by_key, key);
    if (level == NULL) {
        level = g_new(MemoryLevel, 1);
        *level = (MemoryLevel){g_steal_pointer(&name), memory->rank, is_sample,
                               .device = g_strdup(memory->device),
                               .sizes = g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(levels->by_key, g_steal_pointer(&key), level);
    }
    levels->latest = level;
    if (is_sample) {
        level->allocated = memory->allocated;
        level->reserved = memory->reserved;
        return;
    }
    void *buffer = memory_buffer_key(memory), *size = NULL;
    g_hash_table_steal_extended(level->sizes, buffer, NULL, &size);
    level->allocated -= GPOINTER_TO_SIZE(size);
    if (memory->action != TSP_MEMORY_ALLOCATE)
        return;
    level->allocated += memory->bytes;
    g_hash_table_insert(level->sizes, buffer, GSIZE_TO_POINTER(memory->bytes));
}
