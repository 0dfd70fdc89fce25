/* `--json` */
#pragma once

#include <glib.h>
#include <tenspect/tenspect.h>

/* The rows that analyses add, as text: a tree of them would take ten times the memory. */
typedef struct JsonTables JsonTables;

JsonTables *json_tables_new(void);
void json_tables_free(JsonTables *tables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JsonTables, json_tables_free)
void json_tables_add(JsonTables *tables, const char *table, const TspValue *row);

/* `tables` is optional. With `skipped`, the result's error is the reason for that. */
void json_print_result(const TspResult *result, const JsonTables *tables, gboolean skipped);
/* An object with this one member. */
void json_print_member(const char *key, const TspValue *value);
