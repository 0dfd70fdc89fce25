/* A tensor's members in the serializers' output. */
#pragma once

#include "plugins/analysis/ttnn-json/stream.h"

typedef struct Tensors Tensors;

Tensors *tensors_new(Stream *stream);
void tensors_free(Tensors *tensors);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tensors, tensors_free)

gboolean tensors_has_comparison(Tensors *tensors, int64_t id);
/* An array of the rows that are left in `uses`. One with an unknown tensor earns a warning. */
void tensors_put_uses(Tensors *tensors, Rows *uses, gboolean with_comparison);
