/* Judges the growth of a rank's memory, and reports what leaks. */
#pragma once

#include "plugins/analysis/memory/course.h"

typedef struct {
    Growth growth;
    Measure measure;
    gboolean is_tracked; /* Seen in allocations, not in samples. */
    double bytes;        /* For each step, or each new shape. */
    uint64_t finding;
} Trend;

/* Fills in a trend for each pool of a concluded course. Returns 0 or -1. */
int leaks_report(const Course *course, Trend *trends);
/* "step", "round" or "new shape" */
const char *trend_unit(const Trend *trend, const Course *course);
