/* Fills in `${NAME}` and `${EXPRESSION}` throughout a tree. */
#pragma once

#include "core/config/node.h"

/* `values` is a map from names to what they stand for. The copy keeps every node's place. */
Node *placeholders_fill(const Node *node, const Node *values, GError **error);
