/* Views that a program has not filled in, so that their values are not checked. Each is a gap. */
#pragma once

#include "core/flow/flow.h"

/* Start from a zeroed one. */
typedef struct {
    GHashTable *steps; /* The latest step with a gap, by its message. */
    guint count;
} Slips;

void slips_look_at(Slips *slips, Flow *flow, const char *reporter, const TspTensor *tensor);
/* Whether it is such a gap, and an earlier step had the same. */
gboolean slips_is_repetition(const TspFinding *finding);
void slips_clear(Slips *slips);
