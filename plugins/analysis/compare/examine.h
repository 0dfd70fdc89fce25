/* Decides whether one stored tensor agrees with its reference, and if not, how it differs. */
#pragma once

#include "plugins/analysis/compare/pattern.h"
#include "plugins/analysis/compare/yardstick.h"

typedef enum {
    OUTCOME_UNKNOWN, /* It could not be compared. */
    OUTCOME_CLOSE,   /* Within the element-wise tolerance. */
    OUTCOME_NOISY,   /* Beyond that, but as healthy tensors are by now. */
    OUTCOME_WRONG
} Outcome;

typedef struct {
    Pair pair;
    Outcome outcome;
    gboolean is_exact; /* The tolerance is the last word: it is the user's, or for integers. */
    gboolean has_baseline;
    Profile profile, baseline;
    Reading reading;
} Examination;

/* The shapes must agree. `baseline` is optional. */
void examine(Examination *examination, const TspTensor *baseline, const History *history);
/* For a wrong one. It may widen the pair's tolerance to the noise, and count again. */
Pattern examine_pattern(Examination *examination);
/* Of the user's tolerance, at the worst element. At least `known` is of interest. */
double examine_share_used(const Pair *pair, double known);
