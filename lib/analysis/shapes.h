/* Tells the calls of an op apart by the shapes of its tensors. */
#pragma once

#include "lib/analysis/tensor.h"

/* Adds "f32[2,3]" to a list with spaces between its items. */
static inline void
shapes_append(GString *list, const TspHost *host, const TspTensor *tensor)
{
    g_string_append(g_string_append(list, list->len > 0 ? " " : ""),
                    tensor->original_dtype ?: tensor_dtype_name(host, tensor));
    g_string_append_c(list, '[');
    for (int32_t dim = 0; dim < tensor->view.ndim; dim++) {
        /* Not printf, which would take most of a profile's time. */
        char digits[24], *first = digits + sizeof digits;
        uint64_t extent = (uint64_t)tensor->view.shape[dim];
        do {
            *--first = (char)('0' + extent % 10);
        } while ((extent /= 10) > 0);
        if (dim > 0)
            *--first = ',';
        g_string_append_len(list, first, digits + sizeof digits - first);
    }
    g_string_append_c(list, ']');
}
