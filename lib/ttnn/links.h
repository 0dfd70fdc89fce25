/* What a report's other tables say about a tensor. */
#pragma once

#include "lib/ttnn/rows.h"

typedef struct {
    Rows *producers, *consumers, *placements;
    GArray *found;
} Links;

void links_init(Links *links, Report *report);
void links_clear(Links *links);

/* Distinct int64_t in ascending order, until the next call. `uses` is one of the first two. */
const GArray *links_operations(Links *links, Rows *uses, int64_t tensor);

/* Warns that the current row of `uses` names a tensor that the report lacks. */
void links_warn_of_unknown(Report *report, const Rows *uses);
