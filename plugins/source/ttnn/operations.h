/* Plays one rank of a memory report as events. */
#pragma once

#include "lib/ttnn/report.h"

typedef struct Operations Operations;

/* For the report's current rank. */
Operations *operations_new(Report *report);
void operations_free(Operations *operations);

/* Returns 1 to be called again, 0 at the end, or -1. */
int operations_next(Operations *operations);
