/* The run that a store writes to, and the old one that it may replace. */
#pragma once

#include "plugins/analysis/store/shard.h"

#include <tenspect/host.h>

typedef struct {
    const TspHost *host;
    const char *path;
    gboolean appends, overwrites;
    int64_t old_start;   /* Of the run that this store itself set out to replace, or 0. */
    gboolean is_pending; /* Our shard waits beside an old run, with nothing to check yet. */
} Destination;

/* Those that return an int give 0, or fail through the host. */
int destination_open(Destination *destination, const TspHost *host);
/* Also opens the shard, which fails only by `*code`, an errno value. */
int destination_add_shard(Destination *destination, ShardWriter *shard, const ShardHeader *header,
                          int *code);
/* For when the shard has something to check. */
int destination_take_over(Destination *destination, ShardWriter *shard);
/* Whether nothing has come, from any process, to replace the run that this store found. */
gboolean destination_holds_old(const Destination *destination);
/* Whether the run that we would add to says already that storing stopped on this rank. */
gboolean destination_has_stopped(const Destination *destination, int64_t rank);
/* After the shard is closed. With `is_void`, a run that this store has made is deleted. */
void destination_close(const Destination *destination, gboolean is_void);
