/* Writes comparisons as a report's local and global records, and faults as its errors. */
#pragma once

#include "lib/ttnn/draft.h"

#include <tenspect/plugin.h>

typedef struct {
    ReportDraft *draft;
    /* The latest comparison, which a finding about it follows at once. */
    int64_t count, elements, outside;
    char *tensor;
    uint64_t op;
    gboolean has_failure;
    GHashTable *ops; /* By finding, since a finding may name the op of the reference. */
} ComparisonRecords;

void records_init(ComparisonRecords *records, ReportDraft *draft);
void records_clear(ComparisonRecords *records);

void records_see_measurement(ComparisonRecords *records, const TspOp *op,
                             const TspMeasurement *measurement);
void records_see_finding(ComparisonRecords *records, const TspFinding *finding);
/* After the last operation has been written. */
void records_write(ComparisonRecords *records, const TspResult *result);
