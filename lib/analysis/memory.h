/* What several analyses need to say about a memory event. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

/* "gpu0 global" */
static inline char *
memory_name(const TspMemory *memory)
{
    return g_strconcat(memory->device ?: "memory", memory->kind != NULL ? " " : "", memory->kind,
                       NULL);
}

/* Ties a release to its allocation, as a key for g_direct_hash(). */
static inline void *
memory_buffer_key(const TspMemory *memory)
{
    return GSIZE_TO_POINTER(memory->memory_id ?: memory->address);
}

/*
 * Whether `memory` releases, without naming its kind, one of the `live` buffers on `device`. Try
 * this for every kind before matching by name, since a kind may itself be NULL.
 */
static inline gboolean
memory_releases_from(const TspMemory *memory, const char *device, GHashTable *live)
{
    return memory->action == TSP_MEMORY_RELEASE && memory->kind == NULL &&
           g_strcmp0(device, memory->device) == 0 &&
           g_hash_table_contains(live, memory_buffer_key(memory));
}
