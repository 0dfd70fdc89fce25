/* Says what a comparison left out, and where that is too much for a clean verdict. */
#pragma once

#include "plugins/analysis/compare/pairing/partners.h"
#include "plugins/analysis/compare/results.h"

typedef enum {
    SIDE_NEW,
    SIDE_REFERENCE
} WhichSide;

typedef enum {
    STATUS_COMPARED,
    STATUS_UNPAIRED,
    STATUS_NO_NUMBERS, /* A side is opaque, or has only a summary that cannot be compared. */
    STATUS_NOT_FINITE, /* In no element. */
    STATUS_MAY_HIDE_NAN,
    STATUS_UNINITIALIZED
} CompareStatus;

typedef struct Coverage Coverage;

Coverage *coverage_new(const TspHost *host);
void coverage_free(Coverage *coverage);

/* For every event of a side. Returns the value of a tensor that is to be compared, or NULL. */
Value *coverage_see(Coverage *coverage, WhichSide which, const TspEvent *event);
/* Call it once for each tensor that coverage_see() gave a value for. */
void coverage_record(Coverage *coverage, WhichSide which, const TspTensor *tensor, Value *value,
                     CompareStatus status);
/* Warns of each tensor with no partner, and if asked, reports the gaps. Returns 0 or -1. */
int coverage_report(Coverage *coverage, gboolean seeks_gaps);
