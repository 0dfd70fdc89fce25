/* Checks a plugin's part of a pipeline file against its table of options. */
#pragma once

#include "core/config/node.h"

#include <tenspect/plugin.h>

/* Adds copies of the table's names: a hidden one only if `node` has it. Both may be NULL. */
void options_add_names(const TspOption *table, const Node *node, GPtrArray *names);

/*
 * Fills `values` with a map that has an item for each option. `node` may be NULL or a scalar, which
 * set none. Keys that the table lacks are the caller's to check.
 */
gboolean options_read(const TspOption *table, const Node *node, const char *what, TspValue *values,
                      GError **error);

/* The same with nothing set, where even a required option may be absent. */
gboolean options_read_defaults(const TspOption *table, const char *what, TspValue *values,
                               GError **error);

/* As options_read(), and refuses any key that is not in the table or `other_keys` ("a|b"). */
gboolean options_read_strict(const TspOption *table, const Node *node, const char *other_keys,
                             const char *what, TspValue *values, GError **error);

/* The node behind `wanted`, a part of `values`, or the nearest around it. NULL if it is no part. */
const Node *options_locate(const TspValue *values, const Node *node, const TspValue *wanted);

const char *options_type_name(TspOptionType type);
/* A list with a map for each option, for help. */
TspValue options_describe(const TspOption *table);
