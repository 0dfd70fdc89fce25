#include "plugins/analysis/show/histogram.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"
#include "lib/base/table.h"

#include <math.h>

enum {
    MOST_BINS = 10,
    LONGEST_BAR = 40
};

/* A bin has the values from its edge up to the next edge. The last one includes that. */
typedef struct {
    int bins;
    double edges[MOST_BINS + 1];
    uint64_t counts[MOST_BINS];
} Histogram;

static void
count_piece(void *context, G_GNUC_UNUSED uint64_t first, size_t count, const void *elements)
{
    Histogram *histogram = context;
    for (size_t i = 0; i < count; i++) {
        double value;
        memcpy(&value, (const char *)elements + i * sizeof value, sizeof value);
        int bin = 0;
        for (int edge = 1; edge < MOST_BINS; edge++)
            bin += value >= histogram->edges[edge];
        histogram->counts[MIN(bin, histogram->bins - 1)] += isfinite(value) != 0;
    }
}

/* Whole numbers get bins of a whole width, so that none has more possible values than another. */
static void
place_edges(Histogram *histogram, double min, double max, gboolean is_whole)
{
    double width = max / MOST_BINS - min / MOST_BINS;
    histogram->bins = MOST_BINS;
    if (is_whole) {
        width = ceil((max - min + 1) / MOST_BINS);
        histogram->bins = (int)ceil((max - min + 1) / width);
    }
    for (int i = 0; i <= MOST_BINS; i++) /* By halves, which cannot overflow. */
        histogram->edges[i] = CLAMP(2 * (min / 2 + i * (width / 2)), min, max + is_whole);
    histogram->edges[0] = min;
    histogram->edges[histogram->bins] = max + is_whole;
}

/* The order does not matter here, and that of the storage is far the quickest to read. */
static int
count_all(const TspHost *host, const TspTensor *tensor, Histogram *histogram)
{
    const int64_t *strides = tensor->view.strides;
    int32_t order[TSP_MAX_DIMS];
    for (int32_t dim = 0; dim < tensor->view.ndim; dim++) {
        int32_t at = dim;
        for (; strides != NULL && at > 0 && strides[order[at - 1]] < strides[dim]; at--)
            order[at] = order[at - 1];
        order[at] = dim;
    }
    const TspTensor *stored = tensor_permute(host, tensor, order);
    int status = stored != NULL ? host->scan(host, stored, TSP_F64, count_piece, histogram) : -1;
    host->release(stored);
    return status;
}

/* Enough to tell neighbouring edges apart. */
static int
digits_for(double min, double max)
{
    double ratio = fmax(fabs(min), fabs(max)) / (max / 2 - min / 2);
    return (int)CLAMP(3 + ceil(log10(ratio)), 3, 17);
}

void
histogram_print(const TspHost *host, const TspTensor *tensor, const TspSummary *summary)
{
    if (!(summary->min < summary->max))
        return;
    gboolean is_whole = host->dtype(tensor->view.dtype)->epsilon == 0 &&
                        fmax(fabs(summary->min), fabs(summary->max)) < 0x1p50;
    Histogram histogram = {0};
    place_edges(&histogram, summary->min, summary->max, is_whole);
    if (count_all(host, tensor, &histogram) < 0)
        return;

    uint64_t most = 1;
    for (int bin = 0; bin < histogram.bins; bin++)
        most = MAX(most, histogram.counts[bin]);
    int digits = is_whole ? 17 : digits_for(summary->min, summary->max);
    g_autoptr(Table) table = table_new("rlrrl");
    for (int bin = 0; bin < histogram.bins; bin++) {
        double from = histogram.edges[bin], to = histogram.edges[bin + 1] - is_whole;
        uint64_t count = histogram.counts[bin];
        g_autofree char *bar =
            g_strnfill((size_t)ceil((double)count / (double)most * LONGEST_BAR), '#');
        table_add(table, format_digits(from, digits).text);
        table_add(table, from < to ? "to" : "");
        table_add(table, from < to ? format_digits(to, digits).text : "");
        table_add(table, format_digits((double)count, 17).text);
        table_add(table, bar);
        const TspValue row[] = {TSP_REAL("from", from), TSP_REAL("to", to),
                                TSP_INT("count", count)};
        host->row(host, "histogram", &(TspValue)TSP_MAP(NULL, row, G_N_ELEMENTS(row)));
    }
    g_autofree char *text = table_format(table, "  ");
    gboolean is_complex = host->dtype(tensor->view.dtype)->type_class == TSP_CLASS_COMPLEX;
    host->print(host, "\n  histogram of the finite %s\n%s", is_complex ? "magnitudes" : "values",
                text);
}
