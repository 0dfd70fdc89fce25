/* What a run's shards take on the disk. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t bytes;
    uint64_t summary_bytes; /* All but the files of values. */
} RunUsage;

RunUsage run_usage_measure(const char *run);
/* Much cheaper, since it looks into no shard. */
uint64_t run_usage_count_shards(const char *run);
