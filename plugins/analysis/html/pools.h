/* The use of each device's memory over a run, in bounded room. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

enum {
    MOST_BLOCKS = 40000 /* In a page, and so the most that one pool need keep. */
};

/* Stands for `stride` events of its pool, and is the one with the most memory in use. */
typedef struct {
    uint64_t event, op;
    int64_t step;
    double used, reserved;
} PoolPoint;

typedef struct {
    uint64_t address, bytes, op;
    uint64_t first_event, last_event; /* The last is UINT64_MAX while it is alive. */
} PoolBlock;

/* A device's samples and its allocations are two pools, since they seldom count the same. */
typedef struct {
    char *device, *kind;
    int64_t rank;
    gboolean is_sampled;
    uint64_t events, stride, omitted_blocks;
    double used;
    PoolPoint peak;
    GArray *points;   /* PoolPoint */
    GArray *released; /* PoolBlock: the largest. */
    GHashTable *live; /* PoolBlock, by memory id. */
} PoolHistory;

/* An array of PoolHistory. */
GPtrArray *pools_new(void);
/* `op` is the id of the op that is running, or of the latest one. */
void pools_add(GPtrArray *pools, const TspMemory *memory, uint64_t op);
/* At the end: at most `most` of its blocks, those alive at the peak first and then the largest. */
const GArray *pool_select_blocks(PoolHistory *pool, guint most);
