/*
 * Reads a report's table by the names of its columns, as a whole or by a key.
 *
 * Reports have no indexes and are not ours to change. But rows with one key lie together, so one
 * scan finds their ranges, in memory that grows with the keys and not with the rows.
 */
#pragma once

#include "lib/ttnn/report.h"

typedef struct Rows Rows;

/*
 * `filter` is optional SQL. An absent table is empty and an absent column is NULL, with a warning
 * if the schema requires it.
 */
Rows *rows_new(Report *report, TableId table, const char *filter);
/* The same, for rows_seek() by another column than the first. */
Rows *rows_keyed(Report *report, TableId table, const char *filter, int key_column);
void rows_free(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

/* From then on, rows_next() gives only the rows with this key, in the table's order. */
void rows_seek(Rows *rows, int64_t key);
/* Before the first rows_next(): makes it go by ascending key. */
void rows_sort(Rows *rows);
gboolean rows_next(Rows *rows);
/* These go to the first or the last row with a key, if there is one. */
gboolean rows_find(Rows *rows, int64_t key);
gboolean rows_find_last(Rows *rows, int64_t key);

int rows_width(const Rows *rows);
/* NULL past the last. */
const char *rows_column_name(const Rows *rows, int column);

/* These are about the current row, and last as long as it is. */
sqlite3_value *rows_value(const Rows *rows, int column);
gboolean rows_is_null(const Rows *rows, int column);
int64_t rows_integer(const Rows *rows, int column);
/* NULL for NULL. */
const char *rows_text(const Rows *rows, int column);
/* The cell with its type as stored, under its column's name. */
TspValue rows_cell(const Rows *rows, int column);
