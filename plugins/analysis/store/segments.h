/* Stores each distinct content once, in files that are dropped whole to keep within a budget. */
#pragma once

#include "plugins/analysis/store/shard.h"

#include <tenspect/host.h>

/* What has less of it is dropped first. */
typedef enum {
    WORTH_ORDINARY,
    WORTH_NEAR_FAULT,
    WORTH_FLAGGED,
    WORTH_FIRST_FAULT
} Worth;

/* Either `data`, in row-major order, or a tensor to read. */
typedef struct {
    const void *data;
    const TspTensor *tensor;
    uint64_t size;
} Content;

typedef struct Segments Segments;

/* `budget` is 0 for none. `may_drop` is whether anything will ever be dropped. */
Segments *segments_new(const TspHost *host, Shard *shard, uint64_t budget, gboolean may_drop);
void segments_free(Segments *segments);

/*
 * These return 0 or an errno value, and may use the shard's encoder. segments_put() gives ENOBUFS
 * for what the budget has no room for, and ENODATA for what cannot be read.
 */
int segments_put(Segments *segments, const Content *content, Worth worth, int64_t step,
                 Place *place);
/* For when the log has grown. */
int segments_keep_budget(Segments *segments);
/* Drops the ordinary values that no step from `first_kept` on has used. */
int segments_turn_step(Segments *segments, int64_t first_kept);
int segments_close(Segments *segments);

/* Raises the worth of the values just before a fault. */
void segments_mark_near(Segments *segments, int64_t step);
