/* Words the gaps of a comparison: the cause and the remedy first. */
#pragma once

#include "plugins/analysis/compare/coverage.h"

/* A tensor that was not compared. */
typedef struct {
    const TspTensor *tensor; /* Kept. */
    const Value *value;
    CompareStatus status;
} Omission;

/* How many omissions there are of one kind, and the first as an example. */
typedef struct {
    uint64_t count;
    const Omission *example;
    WhichSide which;
} OmissionGroup;

/* Each returns 0 or -1. */
int gaps_report_nonfinite(const TspHost *host, const OmissionGroup *group);
int gaps_report_missing_steps(const TspHost *host, const OmissionGroup *group, gboolean has_ranks);
int gaps_report_results(const TspHost *host, const OmissionGroup *group);
int gaps_report_majority(const TspHost *host, const OmissionGroup *group, uint64_t total);
