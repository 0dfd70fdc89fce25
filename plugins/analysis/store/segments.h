/* Stores each distinct content once, in files that are dropped whole to keep within its room. */
#pragma once

#include "plugins/analysis/store/room.h"
#include "plugins/analysis/store/shard.h"

#include <tenspect/host.h>

/* Values of a lower priority are dropped first. */
typedef enum {
    PRIORITY_ORDINARY,
    PRIORITY_NEAR_FAULT,
    PRIORITY_RECURRENCE, /* Each op has segments of its own. */
    PRIORITY_FLAGGED,
    PRIORITY_FIRST_FAULT
} KeepPriority;

/* Either `data`, in row-major order, or a tensor to read. */
typedef struct {
    const void *data;
    const TspTensor *tensor;
    uint64_t size;
} Content;

typedef struct Segments Segments;

Segments *segments_new(const TspHost *host, ShardWriter *shard, Room *room, gboolean drops_steps);
void segments_free(Segments *segments);
/* Whether ordinary values may go, so that those of a fault need a copy of their own. */
gboolean segments_may_drop(const Segments *segments);

/*
 * These return 0 or an errno value, and may use the shard's encoder. segments_put() gives ENOBUFS
 * for what there is no room for, and ENODATA for what cannot be read.
 */
int segments_put(Segments *segments, const Content *content, KeepPriority priority, uint64_t op,
                 int64_t step, ValuePlace *place);
/* For when the log has grown, or is about to by `needed`. ENOBUFS if it has to end. */
int segments_make_room_for_log(Segments *segments, uint64_t needed);
/* Drops the values that the op with this id has stored as PRIORITY_RECURRENCE. */
int segments_drop_recurrence(Segments *segments, uint64_t op);
/* Drops the ordinary values that no step from `first_kept` on has used. */
int segments_turn_step(Segments *segments, int64_t first_kept);
int segments_close(Segments *segments);

/* Raises the priority of the values just before a fault. */
void segments_mark_near(Segments *segments, int64_t step);
