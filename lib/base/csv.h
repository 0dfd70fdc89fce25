/* Reads CSV files, also after a spreadsheet or an editor has saved them again. */
#pragma once

#include <glib.h>

typedef struct Csv Csv;

/* NULL if the file is absent, or else with `error` set if it cannot be read. */
Csv *csv_open(const char *path, GError **error);
/* Takes over `bytes`, which has a zero byte after its `size`. */
Csv *csv_of_bytes(char *bytes, gsize size, GError **error);
void csv_free(Csv *csv);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Csv, csv_free)

/* The decoded text. Reading a row changes it. */
const char *csv_text(const Csv *csv);
/* Without this, a line's end closes any quote. */
void csv_allow_line_breaks(Csv *csv);
/* Spaces may then separate the fields, "#" starts a comment, and rows of empty fields are given. */
void csv_expect_numbers(Csv *csv);
gboolean csv_is_spaced(const Csv *csv);
/* Before the first row is read: '.', ',', or 0 if nothing shows which. */
char csv_decimal_mark(const Csv *csv);

/* The next row that is not blank, as trimmed fields that last as long as `csv`. NULL at the end. */
const GPtrArray *csv_next(Csv *csv);
/* The line on which the latest row starts. */
guint csv_line(const Csv *csv);
/* Whether the latest row has no line end, as in a truncated file. */
gboolean csv_lacks_line_end(const Csv *csv);
