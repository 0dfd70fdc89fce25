/* Tells a metric that is not logged in every row from the NaN that pandas writes as nothing. */
#pragma once

#include "lib/files/cells.h"

/* The first of `rows` (CellRow) whose lack of a number in `column` may be a NaN, or NULL. */
const CellRow *sparse_log_find_possible_nan(const Cells *cells, const GPtrArray *rows,
                                            guint column);
