/* How many bytes are in use in each kind of memory, as the events go by. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

typedef struct {
    char *name; /* "gpu0 global" */
    int64_t rank;
    gboolean is_sampled; /* Or else summed from allocations. A memory may have one of each. */
    uint64_t allocated, reserved;
    char *device;
    GHashTable *sizes;
} MemoryLevel;

typedef struct {
    GHashTable *by_key;        /* MemoryLevel */
    const MemoryLevel *latest; /* The one that the latest memory event was about. */
} Levels;

Levels *levels_new(void);
void levels_free(Levels *levels);
void levels_observe(Levels *levels, const TspEvent *event);
