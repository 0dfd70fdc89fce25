#include "plugins/analysis/html/picture.h"

#include "lib/analysis/tensor.h"

#include <math.h>

static uint64_t
divide_up(uint64_t count, uint64_t parts)
{
    return count / parts + (count % parts != 0);
}

/* Rows run along the last dimension that is not 1. A long vector is wrapped, as text is. */
static uint64_t
choose_width(const TspView *view)
{
    uint64_t count = tsp_view_count(view), width = 1;
    for (int32_t dim = view->ndim - 1; dim >= 0 && width == 1; dim--)
        width = (uint64_t)view->shape[dim];
    if (width < count || count <= PICTURE_SIDE)
        return MAX(width, 1);
    for (width = PICTURE_SIDE; width < count / width;)
        width *= 2;
    return width;
}

static void
lay_out(const TspView *view, Picture *picture)
{
    picture->width = choose_width(view);
    uint64_t height = divide_up(tsp_view_count(view), picture->width);
    picture->cell_height = divide_up(height, PICTURE_SIDE);
    picture->cell_width = divide_up(picture->width, PICTURE_SIDE);
    picture->rows = (guint)divide_up(height, picture->cell_height);
    picture->columns = (guint)divide_up(picture->width, picture->cell_width);
    memset(picture->cells, 0, sizeof(double) * picture->rows * picture->columns);
    memset(picture->bins, 0, sizeof picture->bins);
}

static void
paint(Picture *picture, uint64_t first, const double *values, uint64_t count)
{
    for (uint64_t i = 0; i < count;) {
        uint64_t row = (first + i) / picture->width, column = (first + i) % picture->width;
        uint64_t row_end = MIN(count, i + picture->width - column);
        uint64_t room = picture->cell_width - column % picture->cell_width;
        double *cell = &picture->cells[row / picture->cell_height * picture->columns +
                                       column / picture->cell_width];
        for (; i < row_end; cell++, room = picture->cell_width) {
            double worst = *cell;
            for (uint64_t end = MIN(row_end, i + room); i < end; i++) {
                if (isnan(values[i]) || fabs(values[i]) > fabs(worst))
                    worst = values[i];
            }
            *cell = worst;
        }
    }
}

static void
count_bins(Picture *picture, const TspSummary *summary, const double *values, uint64_t count)
{
    /* In halves, since the whole range can overflow. */
    double low = summary->min / 2, span = summary->max / 2 - low;
    for (uint64_t i = 0; i < count; i++) {
        double place = span > 0 ? (values[i] / 2 - low) / span * PICTURE_BINS : 0;
        if (isfinite(values[i]))
            picture->bins[(int)CLAMP(place, 0, PICTURE_BINS - 1)]++;
    }
}

static double
error_of(double actual, double reference, double mask)
{
    if (actual == reference || (isnan(actual) && isnan(reference)) ||
        (actual <= mask && reference <= MASK_LIMIT))
        return 0;
    return isfinite(actual) && isfinite(reference) ? fabs(actual - reference) : INFINITY;
}

gboolean
picture_draw(const TspHost *host, const TspTensor *tensor, const TspTensor *reference,
             Picture *picture)
{
    uint64_t total = tsp_view_count(&tensor->view), capacity = tensor_piece_elements(tensor);
    const TspDtypeInfo *type = host->dtype(tensor->view.dtype);
    const TspSummary *summary =
        reference == NULL ? host->summary(host, tensor, TSP_SUMMARY_RANGE) : NULL;
    double mask = -INFINITY;
    if (reference != NULL) {
        capacity = MAX(capacity, tensor_piece_elements(reference));
        if (type->type_class == TSP_CLASS_FLOAT && type->dtype != reference->view.dtype)
            mask = dtype_mask_limit(type);
    }
    lay_out(&tensor->view, picture);
    picture->has_bins = summary != NULL && !isnan(summary->min);

    g_autofree double *values = g_new(double, 2 * capacity);
    double *expected = values + capacity;
    for (uint64_t first = 0; first < total; first += capacity) {
        uint64_t count = MIN(capacity, total - first);
        if (host->read(host, tensor, first, count, TSP_F64, values) < 0 ||
            (reference != NULL && host->read(host, reference, first, count, TSP_F64, expected) < 0))
            return FALSE;
        for (uint64_t i = 0; reference != NULL && i < count; i++)
            values[i] = error_of(values[i], expected[i], mask);
        if (picture->has_bins)
            count_bins(picture, summary, values, count);
        paint(picture, first, values, count);
    }
    return TRUE;
}
