/* Views that a program has not filled in, so that their values are not checked. Each is a gap. */
#pragma once

#include "core/flow/flow.h"

/* Start from a zeroed one. */
typedef struct {
    GHashTable *steps; /* The latest step with a gap, by its message. */
    guint count;
} ViewGaps;

void view_gaps_check(ViewGaps *view_gaps, Flow *flow, const char *reporter,
                     const TspTensor *tensor);
/* Whether it is such a gap, and an earlier step had the same. */
gboolean view_gaps_is_repetition(const TspFinding *finding);
void view_gaps_clear(ViewGaps *view_gaps);
