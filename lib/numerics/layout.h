/* Where the elements of a traversal lie, with adjoining dimensions merged. */
#pragma once

#include <stdbool.h>
#include <tenspect/types.h>

typedef struct {
    int ndim;     /* At least 1. */
    int64_t size; /* Of an element, in the unit of `stride`. */
    int64_t extent[TSP_MAX_DIMS], stride[TSP_MAX_DIMS];
} StridedLayout;

/*
 * `axes` lists the view's dimensions from the traversal's outermost to its innermost; NULL is the
 * logical order. The view must have elements.
 */
void layout_init(StridedLayout *layout, const TspView *view, int64_t size, const int *axes);

/* The order of dimensions that goes through a strided view's storage most directly. */
void layout_storage_axes(const TspView *view, int *axes);

/* How many elements a traversal must take together to get `run` bytes from each place it visits. */
uint64_t layout_elements_for_run(const StridedLayout *layout, int64_t run);

static inline bool
layout_is_contiguous(const StridedLayout *layout)
{
    return layout->ndim == 1 && layout->stride[0] == layout->size;
}

static inline int64_t
layout_offset(const StridedLayout *layout, uint64_t index)
{
    int64_t offset = 0;
    for (int dim = layout->ndim - 1; dim > 0; dim--) {
        offset += (int64_t)(index % layout->extent[dim]) * layout->stride[dim];
        index /= layout->extent[dim];
    }
    return offset + (int64_t)index * layout->stride[0];
}
