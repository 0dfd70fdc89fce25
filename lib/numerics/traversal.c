/* Chooses the order and the size of the pieces in which tensors are read. */
#include "traversal.h"

#include "gather.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Smaller tensors fit in the cache in any order, and so get the same sums in every layout. */
enum {
    REORDER_FROM = 1 << 16
};

typedef struct {
    int64_t run;                     /* The fewest adjacent bytes that are worth one access. */
    uint64_t min_window, max_window; /* Bytes */
} AccessSizes;

static const AccessSizes *
access_sizes(const Values *values)
{
    static const AccessSizes memory = {256, 32 << 10, 4 << 20};
    static const AccessSizes storage = {4096, READ_BYTES, 32 << 20};
    return values->view.data != NULL ? &memory : &storage;
}

static uint64_t
choose_window(const TraversalOperand *operand)
{
    const Values *values = operand->values;
    const AccessSizes *sizes = access_sizes(values);
    bool contiguous = layout_is_contiguous(&operand->layout);
    if (contiguous && values->view.data != NULL && (values->view.flags & TSP_VIEW_SWAPPED) == 0)
        return 0;

    /* Each window of a strided stream may mean going through all of it again. */
    uint64_t wanted = values->sequential && values->view.data == NULL && !contiguous
                          ? UINT64_MAX
                          : layout_elements_for_run(&operand->layout, sizes->run);
    uint64_t window = sizes->min_window / operand->layout.size;
    while (window < wanted && window * operand->layout.size < sizes->max_window)
        window *= 2;
    return window;
}

/* Returns how many elements must be held at a time to read efficiently in this order. */
static uint64_t
arrange(Traversal *traversal, const int *axes)
{
    uint64_t cost = 0;
    for (int i = 0; i < traversal->operand_count; i++) {
        TraversalOperand *operand = &traversal->operands[i];
        const TspView *view = &operand->values->view;
        layout_init(&operand->layout, view, dtype_info(view->dtype)->size, axes);
        if (!layout_is_contiguous(&operand->layout))
            cost += layout_elements_for_run(&operand->layout, access_sizes(operand->values)->run);
    }
    return cost;
}

static bool
same_shape(const TspView *a, const TspView *b)
{
    return a->ndim == b->ndim && memcmp(a->shape, b->shape, a->ndim * sizeof *a->shape) == 0;
}

static void
reorder(Traversal *traversal, uint64_t least_cost)
{
    int candidates[2][TSP_MAX_DIMS];
    const int *best = NULL;
    for (int i = 0; i < traversal->operand_count; i++) {
        layout_storage_axes(&traversal->operands[i].values->view, candidates[i]);
        uint64_t cost = arrange(traversal, candidates[i]);
        if (cost < least_cost) {
            least_cost = cost;
            best = candidates[i];
        }
    }
    arrange(traversal, best);

    TspView row_major = traversal->operands[0].values->view;
    row_major.strides = NULL;
    layout_init(&traversal->positions, &row_major, 1, best);
}

void
traversal_init(Traversal *traversal, const Values *first, const Values *second, bool logical)
{
    traversal->count = tsp_view_count(&first->view);
    traversal->operand_count = second != NULL ? 2 : 1;
    traversal->operands[0].values = first;
    traversal->operands[1].values = second;
    traversal->positions.ndim = 1;
    traversal->positions.size = traversal->positions.stride[0] = 1;
    traversal->positions.extent[0] = (int64_t)traversal->count;

    uint64_t cost = arrange(traversal, NULL);
    if (cost > 0 && !logical && traversal->count >= REORDER_FROM &&
        (second == NULL || same_shape(&first->view, &second->view)))
        reorder(traversal, cost);
    for (int i = 0; i < traversal->operand_count; i++)
        traversal->operands[i].window = choose_window(&traversal->operands[i]);
}

void
traversal_find(const Traversal *traversal, uint64_t start, const double *x, size_t count,
               double value, int64_t *first)
{
    uint64_t row = traversal->positions.extent[traversal->positions.ndim - 1];
    bool nan = isnan(value);
    for (uint64_t i = 0; i < count; i++) {
        if (nan ? isnan(x[i]) : x[i] == value) {
            keep_earlier(first, layout_offset(&traversal->positions, start + i));
            i += row - 1 - (start + i) % row; /* Positions only grow along a row. */
        }
    }
}

int
cursor_open(OperandCursor *cursor, const Traversal *traversal, int operand)
{
    cursor->operand = &traversal->operands[operand];
    cursor->total = traversal->count;
    cursor->start = cursor->end = 0;
    uint64_t window = cursor->operand->window;
    size_t bytes =
        (window < traversal->count ? window : traversal->count) * cursor->operand->layout.size;
    cursor->buffer = bytes <= sizeof cursor->small ? cursor->small
                                                   : aligned_alloc(64, (bytes + 63) & ~(size_t)63);
    return cursor->buffer != NULL ? 0 : ENOMEM;
}

void
cursor_close(OperandCursor *cursor)
{
    if (cursor->buffer != cursor->small)
        free(cursor->buffer);
}

int
cursor_fetch(OperandCursor *cursor, uint64_t first, const char **raw)
{
    const TraversalOperand *operand = cursor->operand;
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
