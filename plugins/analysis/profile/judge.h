/* Tells an op that has become slower from the noise within two runs, and between them. */
#pragma once

#include "plugins/analysis/profile/timings.h"

enum {
    FEWEST_CALLS = 4 /* Besides the first. */
};

typedef enum {
    CHANGE_SLOWER,
    CHANGE_FASTER,
    CHANGE_SAME,
    CHANGE_UNCLEAR, /* It changed, but as the other ops did, or too little to matter. */
    CHANGE_TOO_FEW_CALLS,
    CHANGE_NEW,
    CHANGE_GONE,
    CHANGE_KINDS
} ChangeKind;

typedef struct {
    ChangeKind kind;
    const Group *group;
    Series *now, *before; /* NULL on the side that lacks the op. */
} Change;

/* A Change for each op of either run: by kind, and then by the time that is lost or won. */
GArray *judge_ops(Timings *now, Timings *before, double threshold);
/* By the noise within the runs alone: slower, faster, the same, or too few calls. */
ChangeKind judge_series(Series *now, Series *before, double threshold);
