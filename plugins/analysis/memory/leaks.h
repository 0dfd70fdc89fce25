/* Judges the growth of a rank's memory, and reports what leaks. */
#pragma once

#include "lib/base/format.h"
#include "plugins/analysis/memory/rank-memory.h"

typedef struct {
    Growth growth;
    Measure measure;
    gboolean is_tracked; /* Seen in allocations, not in samples. */
    double bytes;        /* For each step, or each new shape. */
    uint64_t finding;
} Trend;

/* Fills in a trend for each pool, after rank_memory_conclude(). Returns 0 or -1. */
int leaks_report(const RankMemory *rank_memory, Trend *trends);
gboolean trend_leaks(const Trend *trend);
/* Its `bytes`, rounded up: "1.5 MiB" */
Word trend_rate(const Trend *trend);
/* "step", "round" or "new shape" */
const char *trend_unit(const Trend *trend, const RankMemory *rank_memory);
