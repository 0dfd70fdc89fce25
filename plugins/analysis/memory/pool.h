/* One kind of memory on one device of one rank. */
#pragma once

#include "plugins/analysis/memory/growth.h"
#include "plugins/analysis/memory/holes.h"
#include "plugins/analysis/memory/rounds.h"

#include <tenspect/events.h>

/* A point in a rank's sequence of ops. */
typedef struct {
    const char *op; /* NULL before the first. */
    int64_t step;
    uint64_t position; /* How many ops have begun. */
    gboolean is_after; /* The op has ended. */
} RunPosition;

/* Its texts are interned, so that equal ones are one pointer. */
typedef struct {
    uint64_t bytes, address;
    uint64_t allocation_index; /* How many allocations there were before it. */
    const char *op;            /* That allocated it, or first used it. */
    const char *tensor;
    RunPosition last_use; /* With no `op`, it never was a tensor. */
    uint64_t idle_ops;    /* After its last use. Known once it is released, or the run is over. */
    gboolean is_parameter, is_released;
    gboolean is_reused; /* In a later step than its first. */
} TrackedBuffer;

/* What growth is measured over. */
typedef enum {
    BY_STEP,
    BY_ROUND, /* In a program that marks no steps: each repeat of its ops. */
    PERIOD_COUNT
} Period;

typedef struct {
    uint64_t allocated, reserved;
    RunPosition place;
} Usage;

typedef struct {
    char *name, *device, *kind;
    int64_t rank;

    /* From allocations and releases. */
    GHashTable *live; /* TrackedBuffer */
    uint64_t bytes, allocations;
    Usage peak;
    uint64_t peak_allocation_index;
    GArray *released_since_peak; /* TrackedBuffer: those that were alive then. */
    GArray *released_lately;     /* TrackedBuffer: those of earlier steps that went in this one. */
    uint64_t step_allocation_index;
    /* For each op, the TrackedBuffer that it allocated which wasted the most by lying idle. */
    GHashTable *idlest;
    Holes *holes; /* NULL once the addresses have proved to be of no use. */
    gboolean has_addresses;
    Gaps worst_gaps;
    RunPosition worst_gaps_place;
    GArray *tracked[PERIOD_COUNT]; /* Point */

    /* From samples. */
    uint64_t samples;
    Usage latest_sample, most_allocated, most_reserved;
    gboolean is_sample_fresh[PERIOD_COUNT];
    GArray *sampled[PERIOD_COUNT]; /* Point */
} MemoryPool;

MemoryPool *pool_new(const TspMemory *memory);
void pool_free(MemoryPool *pool);

/* Gives the new buffer for an allocation, and else NULL. */
TrackedBuffer *pool_observe(MemoryPool *pool, const TspMemory *memory, RunPosition place);
/* Records the usage at the end of a step, or before an outermost op. */
void pool_mark(MemoryPool *pool, Period period, int64_t number, gboolean has_new_shape);
/* Of the records before each outermost op, keeps those at the ends of rounds. */
void pool_keep_rounds(MemoryPool *pool, Rounds rounds, const gboolean *has_new_shape);
/* Call it when the program is seen to go on: the releases so far were not its final cleanup. */
void pool_forget_releases(MemoryPool *pool);
void pool_conclude(MemoryPool *pool, RunPosition place);

/* Buffers that one op made, for tensors of one name. */
typedef struct {
    const char *op, *tensor; /* Both may be NULL. */
    uint64_t count, bytes;
    uint64_t idle_bytes; /* At the peak: of those that were never used again. */
} Site;

/* Both give an array of Site, the largest first. */
GArray *pool_alive_at_peak(const MemoryPool *pool);
/* The buffers allocated between two allocation indices that lasted into the last step. */
GArray *pool_survivors(const MemoryPool *pool, uint64_t from, uint64_t to);
/*
 * TrackedBuffer, the worst first: those of some size that are kept for long, where a step has so
 * many ops.
 */
GArray *pool_idle_buffers(const MemoryPool *pool, uint64_t ops_a_step);
