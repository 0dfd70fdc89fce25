/* Arithmetic on named numbers, as in `${cdiv(S, 16) * 16}`. */
#pragma once

#include <glib.h>

typedef gboolean (*ExpressionLookup)(const void *context, const char *name, double *value,
                                     GError **error);

/* Fails where the result is not finite. */
gboolean expression_evaluate(const char *text, ExpressionLookup lookup, const void *context,
                             double *result, GError **error);
