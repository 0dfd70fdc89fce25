/* Concluded timings, for people and for programs. */
#pragma once

#include "lib/base/table.h"
#include "plugins/analysis/profile/timings.h"

typedef void (*RowFn)(const void *context, const char *table, const TspValue *row);

/* Gives the tables `time`, with one row, then `compilations`, `types` and `ops`. */
void report_rows(Timings *timings, RowFn add, const void *context);
/* Shows the `most` costliest ops. */
void report_print(const TspHost *host, Timings *timings, guint most);

/* Fills three cells: the name, the rank if there are several, and the shapes. */
void report_add_identity(Table *table, const Timings *timings, const Group *group);
