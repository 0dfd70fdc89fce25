/* Text in aligned columns. */
#pragma once

#include <glib.h>

typedef struct Table Table;

/* `alignment` has a letter for each column: "llr". */
Table *table_new(const char *alignment);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Fills the next cell, row by row. */
void table_add(Table *table, const char *text);
/* After the last cell. */
void table_hide(Table *table, size_t column);
/* Each line starts with `indent`. A column that is empty throughout takes no room. */
char *table_format(const Table *table, const char *indent);
