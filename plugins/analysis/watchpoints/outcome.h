/* Judges one tensor by one watchpoint, and reports the result. */
#pragma once

#include "plugins/analysis/watchpoints/scan.h"

#define COUNT_ONE(...) +1 /* NOLINT: it is one term of a sum */

enum {
    MOST_THRESHOLDS = 0 EACH_THRESHOLD(COUNT_ONE)
};

typedef struct {
    const TensorScan *scan;
    const Watch *watch;
    double actuals[MOST_THRESHOLDS]; /* For each of its thresholds; NaN where undefined. */
    gboolean judged, hit;
    guint obstacles;
} WatchOutcome;

void outcome_judge(WatchOutcome *outcome, const TensorScan *scan, const WatchScan *watch_scan);
/* Whether NaN or Inf has made it a hit, or has kept a threshold from being judged. */
gboolean outcome_is_from_nonfinite(const WatchOutcome *outcome);

/* Returns 0 or -1. `cause` may be 0. */
int outcome_report(const WatchOutcome *outcome, uint64_t cause);
/* Adds a row to `watch_records` if it is a hit, or has one of MindSpore's error codes. */
void outcome_record(const WatchOutcome *outcome);
