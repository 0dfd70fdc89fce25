/* statistic.csv: a summary of each tensor, in whichever columns the dump was asked for. */
#pragma once

#include "plugins/source/mindspore/entry.h"

#include <tenspect/host.h>

typedef struct StatisticRow {
    TspDtype dtype;
    int32_t ndim;
    TspSummary summary;
    gboolean has_data;   /* Its size is not 0, or is not known. */
    gboolean has_counts; /* Of NaN and both infinities. */
    int64_t shape[];
} StatisticRow;

/*
 * Adds an DumpEntry to `entries` for each row, and its StatisticRow to `rows`. Damage is reported.
 * Returns 0 or -1.
 */
int statistics_read(const TspHost *host, const char *path, GStringChunk *strings, GArray *entries,
                    GPtrArray *rows);
