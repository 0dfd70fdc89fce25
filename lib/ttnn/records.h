/* Writes comparisons as a report's local and global records, and faults as its errors. */
#pragma once

#include "lib/ttnn/draft.h"

#include <tenspect/plugin.h>

typedef struct {
    Draft *draft;
    /* The latest comparison, which a finding about it follows at once. */
    int64_t count, elements, outside;
    char *tensor;
    uint64_t op;
    gboolean has_failure;
    GHashTable *ops; /* By finding, since a finding may name the op of the reference. */
} Records;

void records_init(Records *records, Draft *draft);
void records_clear(Records *records);

void records_see_measurement(Records *records, const TspOp *op, const TspMeasurement *measurement);
void records_see_finding(Records *records, const TspFinding *finding);
/* After the last operation has been written. */
void records_write(Records *records, const TspResult *result);
