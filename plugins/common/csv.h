/* Reads CSV files, also after a spreadsheet or an editor has saved them again. */
#pragma once

#include <glib.h>

typedef struct Csv Csv;

/* NULL if the file is absent, or else with `error` set if it cannot be read. */
Csv *csv_open(const char *path, GError **error);
void csv_free(Csv *csv);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Csv, csv_free)

/* Without this, a line's end closes any quote. */
void csv_allow_line_breaks(Csv *csv);
/* The next row that is not blank, as trimmed fields that last as long as `csv`. NULL at the end. */
const GPtrArray *csv_next(Csv *csv);
/* Where the latest row starts. */
guint csv_line(const Csv *csv);
/* Whether the file ends within the latest row's line, as one that was cut short does. */
gboolean csv_lacks_line_end(const Csv *csv);
gboolean csv_may_have_decimal_commas(const Csv *csv);
