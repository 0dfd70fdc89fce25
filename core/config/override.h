/* `--set a.0.b=VALUE` */
#pragma once

#include "core/config/node.h"

/*
 * A tree like `root` with `value` at the dotted `key`. A list's item is chosen by its number, its
 * `name` or its `plugin`; the number after the last adds one.
 */
Node *override_apply(const Node *root, const char *key, const Node *value, GError **error);
