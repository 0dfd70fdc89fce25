/* A tensor's members in the serializers' output. */
#pragma once

#include "plugins/analysis/ttnn-json/stream.h"

typedef struct TensorSerializer TensorSerializer;

TensorSerializer *tensors_new(JsonStream *stream);
void tensors_free(TensorSerializer *tensors);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TensorSerializer, tensors_free)

gboolean tensors_has_comparison(TensorSerializer *tensors, int64_t id);
/* An array of the rows that are left in `uses`. One with an unknown tensor earns a warning. */
void tensors_put_uses(TensorSerializer *tensors, Rows *uses, gboolean with_comparison);
