/* `--json` */
#pragma once

#include <glib.h>
#include <tenspect/tenspect.h>

/* The rows that analyses add, as text: a tree of them would take ten times the memory. */
GPtrArray *json_tables_new(void);
void json_tables_add(GPtrArray *tables, const char *name, const TspValue *row);

/* `tables` is optional. With `skipped`, the result's error is the reason for that. */
void json_print_result(const TspResult *result, const GPtrArray *tables, gboolean skipped);
/* An object with this one member. */
void json_print_member(const char *key, const TspValue *value);
