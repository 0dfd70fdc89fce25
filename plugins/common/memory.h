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
