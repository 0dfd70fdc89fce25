/* Follows one rank: its steps, its ops, and what they do to its memory. */
#pragma once

#include "plugins/analysis/memory/pool.h"
#include "plugins/analysis/memory/rounds.h"

#include <tenspect/host.h>

enum {
    RECENT_OUTPUTS = 16
};

typedef struct {
    int64_t rank;
    RunPosition place;
    uint64_t latest_op; /* The id of the one at `place`. */
    GPtrArray *pools;
    GStringChunk *texts;
    GHashTable *samples;      /* For each op's name, a kept tensor, whose op a finding can name. */
    uint64_t step_shapes;     /* A hash of the shapes in this step. */
    GHashTable *known_shapes; /* The hashes of the earlier steps. */
    /* How many steps have ended. Once concluded, how many rounds if there are no steps. */
    uint64_t periods;
    GArray *outer_ops; /* OuterOp. NULL once a second step has begun. */
    Rounds rounds;     /* Found among `outer_ops` by rank_memory_conclude(). */
    /* Of the latest op, since their allocations may be reported after it. */
    struct {
        uint64_t memory_id;
        const char *name;
    } outputs[RECENT_OUTPUTS];
    guint output_count;
    const TspHost *host;
} RankMemory;

RankMemory *rank_memory_new(const TspHost *host, int64_t rank, int64_t step);
void rank_memory_free(RankMemory *rank_memory);
void rank_memory_observe(RankMemory *rank_memory, const TspEvent *event);
void rank_memory_conclude(RankMemory *rank_memory);

static inline Period
rank_memory_period(const RankMemory *rank_memory)
{
    return rank_memory->outer_ops != NULL ? BY_ROUND : BY_STEP;
}
