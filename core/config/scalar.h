/*
 * Typed readings of scalar nodes. A NULL node leaves the result as it is, which gives optional keys
 * their defaults. `what` names the value in a message.
 */
#pragma once

#include "core/config/node.h"

gboolean scalar_text(const Node *node, const char *what, const char **text, GError **error);
/* Made absolute from the node's folder. */
gboolean scalar_path(const Node *node, const char *what, char **path, GError **error);
gboolean scalar_size(const Node *node, const char *what, gint64 *bytes, GError **error);
gboolean scalar_flag(const Node *node, const char *what, gboolean *flag, GError **error);
gboolean scalar_int(const Node *node, const char *what, gint64 min, gint64 max, gint64 *number,
                    GError **error);
gboolean scalar_real(const Node *node, const char *what, double *number, GError **error);
gboolean scalar_dtype(const Node *node, const char *what, gboolean takes_blocks, TspDtype *dtype,
                      GError **error);
/* "A:B", "A:", ":B" or "A". The range stops before `end`. */
gboolean scalar_range(const Node *node, const char *what, gint64 *first, gint64 *end,
                      GError **error);
/* A number as an element of `dtype`. Integers are exact, and a value that does not fit is refused.
 */
gboolean scalar_element(const Node *node, const char *what, TspDtype dtype, void *element,
                        GError **error);
