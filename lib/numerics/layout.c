/* Simplifies strides, and judges how well an order of dimensions suits them. */
#include "layout.h"

static int64_t
view_stride(const TspView *view, int dim)
{
    if (view->strides != NULL)
        return view->strides[dim];
    int64_t stride = 1;
    while (++dim < view->ndim)
        stride *= view->shape[dim];
    return stride;
}

void
layout_init(StridedLayout *layout, const TspView *view, int64_t size, const int *axes)
{
    int ndim = 0;
    for (int i = 0; i < view->ndim; i++) {
        int dim = axes != NULL ? axes[i] : i;
        int64_t extent = view->shape[dim];
        if (extent == 1)
            continue;
        int64_t stride = view_stride(view, dim) * size, span;
        if (ndim > 0 && !__builtin_mul_overflow(stride, extent, &span) &&
            span == layout->stride[ndim - 1])
            extent *= layout->extent[--ndim];
        layout->extent[ndim] = extent;
        layout->stride[ndim++] = stride;
    }
    if (ndim == 0) {
        layout->extent[0] = 1;
        layout->stride[ndim++] = size;
    }
    layout->ndim = ndim;
    layout->size = size;
}

/* A stride of 0 counts as the longest: it is best to repeat whole rows. */
static uint64_t
distance(int64_t stride)
{
    return (stride < 0 ? -(uint64_t)stride : (uint64_t)stride) - 1;
}

void
layout_storage_axes(const TspView *view, int *axes)
{
    for (int dim = 0; dim < view->ndim; dim++) {
        uint64_t own = distance(view_stride(view, dim));
        int at = dim;
        for (; at > 0 && distance(view_stride(view, axes[at - 1])) < own; at--)
            axes[at] = axes[at - 1];
        axes[at] = dim;
    }
}

uint64_t
layout_elements_for_run(const StridedLayout *layout, int64_t run)
{
    int nearest = layout->ndim - 1;
    for (int dim = nearest - 1; dim >= 0; dim--) {
        if (distance(layout->stride[dim]) < distance(layout->stride[nearest]))
            nearest = dim;
    }
    int64_t elements = run / layout->size;
    if (elements > layout->extent[nearest])
        elements = layout->extent[nearest];
    for (int dim = nearest + 1; dim < layout->ndim; dim++)
        elements *= layout->extent[dim];
    return (uint64_t)elements;
}
