/* Chooses the order and the size of the pieces in which tensors are read. */
#include "walk.h"

#include "gather.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Smaller tensors fit in the cache in any order, and so get the same sums in every layout. */
enum {
    REORDER_FROM = 1 << 16
};

typedef struct {
    int64_t run;                     /* Bytes that make a visit to one place worthwhile. */
    uint64_t min_window, max_window; /* Bytes */
} Medium;

static const Medium *
medium_of(const Values *values)
{
    static const Medium memory = {256, 32 << 10, 4 << 20};
    static const Medium storage = {4096, READ_BYTES, 32 << 20};
    return values->view.data != NULL ? &memory : &storage;
}

static uint64_t
choose_window(const Operand *operand)
{
    const Values *values = operand->values;
    const Medium *medium = medium_of(values);
    bool contiguous = layout_is_contiguous(&operand->layout);
    if (contiguous && values->view.data != NULL && (values->view.flags & TSP_VIEW_SWAPPED) == 0)
        return 0;

    /* Each window of a strided stream may mean going through all of it again. */
    uint64_t wanted = values->sequential && values->view.data == NULL && !contiguous
                          ? UINT64_MAX
                          : layout_elements_for_run(&operand->layout, medium->run);
    uint64_t window = medium->min_window / operand->layout.size;
    while (window < wanted && window * operand->layout.size < medium->max_window)
        window *= 2;
    return window;
}

/* Returns how many elements must be held at a time to read efficiently in this order. */
static uint64_t
arrange(Walk *walk, const int *axes)
{
    uint64_t cost = 0;
    for (int i = 0; i < walk->operand_count; i++) {
        Operand *operand = &walk->operands[i];
        const TspView *view = &operand->values->view;
        layout_init(&operand->layout, view, dtype_info(view->dtype)->size, axes);
        if (!layout_is_contiguous(&operand->layout))
            cost += layout_elements_for_run(&operand->layout, medium_of(operand->values)->run);
    }
    return cost;
}

static bool
same_shape(const TspView *a, const TspView *b)
{
    return a->ndim == b->ndim && memcmp(a->shape, b->shape, a->ndim * sizeof *a->shape) == 0;
}

static void
reorder(Walk *walk, uint64_t least_cost)
{
    int candidates[2][TSP_MAX_DIMS];
    const int *best = NULL;
    for (int i = 0; i < walk->operand_count; i++) {
        layout_storage_axes(&walk->operands[i].values->view, candidates[i]);
        uint64_t cost = arrange(walk, candidates[i]);
        if (cost < least_cost) {
            least_cost = cost;
            best = candidates[i];
        }
    }
    arrange(walk, best);

    TspView row_major = walk->operands[0].values->view;
    row_major.strides = NULL;
    layout_init(&walk->positions, &row_major, 1, best);
}

void
walk_init(Walk *walk, const Values *first, const Values *second, bool logical)
{
    walk->count = tsp_view_count(&first->view);
    walk->operand_count = second != NULL ? 2 : 1;
    walk->operands[0].values = first;
    walk->operands[1].values = second;
    walk->positions.ndim = 1;
    walk->positions.size = walk->positions.stride[0] = 1;
    walk->positions.extent[0] = (int64_t)walk->count;

    uint64_t cost = arrange(walk, NULL);
    if (cost > 0 && !logical && walk->count >= REORDER_FROM &&
        (second == NULL || same_shape(&first->view, &second->view)))
        reorder(walk, cost);
    for (int i = 0; i < walk->operand_count; i++)
        walk->operands[i].window = choose_window(&walk->operands[i]);
}

void
walk_find(const Walk *walk, uint64_t start, const double *x, size_t count, double value,
          int64_t *first)
{
    uint64_t row = walk->positions.extent[walk->positions.ndim - 1];
    bool nan = isnan(value);
    for (uint64_t i = 0; i < count; i++) {
        if (nan ? isnan(x[i]) : x[i] == value) {
            keep_earlier(first, layout_offset(&walk->positions, start + i));
            i += row - 1 - (start + i) % row; /* Positions only grow along a row. */
        }
    }
}

int
cursor_open(Cursor *cursor, const Walk *walk, int operand)
{
    cursor->operand = &walk->operands[operand];
    cursor->total = walk->count;
    cursor->start = cursor->end = 0;
    uint64_t window = cursor->operand->window;
    size_t bytes = (window < walk->count ? window : walk->count) * cursor->operand->layout.size;
    cursor->buffer = bytes <= sizeof cursor->small ? cursor->small
                                                   : aligned_alloc(64, (bytes + 63) & ~(size_t)63);
    return cursor->buffer != NULL ? 0 : ENOMEM;
}

void
cursor_close(Cursor *cursor)
{
    if (cursor->buffer != cursor->small)
        free(cursor->buffer);
}

int
cursor_fetch(Cursor *cursor, uint64_t first, const char **raw)
{
    const Operand *operand = cursor->operand;
    if (operand->window == 0) {
        *raw = (const char *)operand->values->view.data + first * operand->layout.size;
        return 0;
    }
    if (first >= cursor->end) {
        uint64_t left = cursor->total - first;
        uint64_t count = left < operand->window ? left : operand->window;
        int error = gather(operand->values, &operand->layout, first, count, cursor->buffer);
        if (error != 0)
            return error;
        cursor->start = first;
        cursor->end = first + count;
    }
    *raw = cursor->buffer + (first - cursor->start) * operand->layout.size;
    return 0;
}
