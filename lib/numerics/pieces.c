/* Hands a tensor's values to a caller's own loop, and summarizes them in the same pass. */
#include "decode.h"
#include "float-mode.h"
#include "layout.h"
#include "numerics.h"

#include <errno.h>
#include <stdlib.h>

/* Each row of a strided file spans the whole file, so read many rows at once. */
enum {
    SCATTERED_ELEMENTS = 1 << 22
};

typedef struct {
    const Values *values;
    uint32_t size; /* Of an element. */
    TspDtype dtype;
    TspPieceFn visit;
    void *context;
    void *converted; /* Room for a piece, where `dtype` is not the values' own. */
} PieceVisitor;

static uint64_t
smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static void
hand_over(const PieceVisitor *visit, uint64_t first, uint64_t count, const char *raw)
{
    TspDtype own = visit->values->view.dtype;
    for (uint64_t done = 0; done < count; done += TSP_PIECE_ELEMENTS) {
        size_t length = smaller(TSP_PIECE_ELEMENTS, count - done);
        const char *piece = raw + done * visit->size;
        if (visit->dtype != own && visit->dtype == TSP_F32)
            kernels_current()->to_floats(own, piece, length, visit->converted);
        else if (visit->dtype != own)
            decode_values(kernels_current(), own, piece, length, visit->converted);
        visit->visit(visit->context, first + done, length, visit->converted ?: piece);
    }
}

/* A ValuesReadFn for the values in row-major order. */
static int
read_and_hand_over(void *context, uint64_t offset, size_t length, void *buffer)
{
    const PieceVisitor *visit = context;
    uint64_t first = offset / visit->size, count = length / visit->size;
    int error = values_read(visit->values, first, count, visit->values->view.dtype, buffer);
    if (error == 0)
        hand_over(visit, first, count, buffer);
    return error;
}

static NOINLINE int
visit_all(PieceVisitor *visit, TspSummary *summary)
{
    const TspView *view = &visit->values->view;
    uint64_t count = tsp_view_count(view);
    StridedLayout layout;
    layout_init(&layout, view, visit->size, NULL);
    bool contiguous = layout_is_contiguous(&layout);
    if (contiguous && view->data != NULL && (view->flags & TSP_VIEW_SWAPPED) == 0) {
        hand_over(visit, 0, count, view->data);
        return 0;
    }
    if (contiguous && view->data == NULL && summary != NULL) {
        Values shared = {.view = {NULL, view->dtype, view->ndim, view->shape},
                         .read = read_and_hand_over,
                         .context = visit,
                         .sequential = true};
        return values_summarize(&shared, NULL, summary, NULL, NULL);
    }

    bool scattered = !contiguous && view->data == NULL;
    uint64_t window = smaller(count, scattered ? SCATTERED_ELEMENTS : TSP_PIECE_ELEMENTS);
    void *buffer = malloc(window * visit->size);
    int error = buffer != NULL ? 0 : ENOMEM;
    for (uint64_t first = 0; error == 0 && first < count; first += window)
        error = read_and_hand_over(visit, first * visit->size,
                                   smaller(window, count - first) * visit->size, buffer);
    free(buffer);
    return error;
}

int
values_visit(const Values *values, TspDtype dtype, TspPieceFn callback, void *context,
             TspSummary *summary)
{
    const TspDtypeInfo *own = dtype_info(values->view.dtype);
    uint64_t count = tsp_view_count(&values->view);
    if (own == NULL || own->size == 0 ||
        (dtype != own->dtype && dtype != TSP_F64 && (dtype != TSP_F32 || own->size > 2)))
        return EINVAL;
    if (count == 0)
        return 0;

    PieceVisitor visit = {values, own->size, dtype, callback, context, NULL};
    if (dtype != own->dtype &&
        (visit.converted = malloc(smaller(count, TSP_PIECE_ELEMENTS) * sizeof(double))) == NULL)
        return ENOMEM;
    FloatMode mode = float_mode_enter();
    int error = visit_all(&visit, summary);
    float_mode_leave(mode);
    free(visit.converted);
    return error;
}
