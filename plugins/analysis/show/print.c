#include "plugins/analysis/show/print.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"
#include "lib/base/table.h"
#include "plugins/analysis/show/histogram.h"

#include <inttypes.h>
#include <math.h>

enum {
    EDGE_ITEMS = 4,
    MOST_JSON_VALUES = 4096
};

static void
print_summary(const TspHost *host, const TspTensor *tensor, const TspSummary *summary)
{
    g_autofree char *range = format_range(summary);
    host->print(host, "  range   %s\n", range);
    if ((summary->parts & TSP_SUMMARY_BASIC) != TSP_SUMMARY_BASIC)
        return;
    if (!isnan(summary->mean))
        host->print(host, "  mean    %s, std %s, abs_mean %s, l2 %s\n",
                    format_real(summary->mean).text, format_real(summary->std).text,
                    format_real(summary->abs_mean).text, format_real(summary->l2).text);
    host->print(host,
                "  counts  %" PRIu64 " negative, %" PRIu64 " zero, %" PRIu64 " positive, %" PRIu64
                " subnormal\n",
                summary->negative, summary->zero, summary->positive, summary->subnormal);

    const int64_t firsts[] = {summary->first_nan, summary->first_pos_inf, summary->first_neg_inf};
    const char *const names[] = {"NaN", "+Inf", "-Inf"};
    for (size_t i = 0; i < G_N_ELEMENTS(firsts); i++) {
        g_autofree char *index = firsts[i] >= 0 ? format_position(&tensor->view, firsts[i]) : NULL;
        if (index != NULL)
            host->print(host, "  first   %s at %s\n", names[i], index);
    }
}

/* The `n`th of the items shown out of `count`, or -1 for the gap between the two edges. */
static int64_t
shown_item(int64_t n, int64_t count)
{
    if (count <= 2 * EDGE_ITEMS + 1 || n < EDGE_ITEMS)
        return n;
    return n == EDGE_ITEMS ? -1 : count - (2 * EDGE_ITEMS + 1) + n;
}

/* A row for each run along the last dimension, labelled with the other indices. */
static void
print_values(const TspHost *host, const TspTensor *tensor)
{
    const TspView *view = &tensor->view;
    TspView leading = {.ndim = MAX(view->ndim - 1, 0), .shape = view->shape};
    int64_t rows = (int64_t)tsp_view_count(&leading);
    int64_t columns = view->ndim > 0 ? view->shape[view->ndim - 1] : 1;
    g_autofree char *alignment = g_strnfill(1 + MIN(columns, 2 * EDGE_ITEMS + 1), 'r');
    alignment[0] = 'l';
    g_autoptr(Table) table = table_new(alignment);

    for (int64_t i = 0; i < MIN(rows, 2 * EDGE_ITEMS + 1); i++) {
        int64_t row = shown_item(i, rows);
        g_autofree char *label =
            row >= 0 && leading.ndim > 0 ? format_position(&leading, row) : NULL;
        table_add(table, row >= 0 ? label : "...");
        for (int64_t j = 0; j < MIN(columns, 2 * EDGE_ITEMS + 1); j++) {
            int64_t column = shown_item(j, columns);
            g_autofree char *cell =
                row >= 0 && column >= 0
                    ? tensor_format_element(host, tensor, row * columns + column, 6)
                    : NULL;
            table_add(table, cell != NULL ? cell : row >= 0 ? "..." : "");
        }
    }
    g_autofree char *text = table_format(table, "  ");
    host->print(host, "\n%s", text);
}

/* In row-major order; a complex element gives two. Null for a tensor that belongs in a file. */
static TspValue
list_values(const TspHost *host, const TspTensor *tensor, TspValue *items)
{
    const TspDtypeInfo *type = host->dtype(tensor->view.dtype);
    gboolean is_complex = type->type_class == TSP_CLASS_COMPLEX;
    gboolean is_wide = type->dtype == TSP_I64 || type->dtype == TSP_U64;
    uint64_t count = tsp_view_count(&tensor->view);
    g_autofree union {
        double real;
        int64_t integer;
    } *numbers = g_malloc(2 * MOST_JSON_VALUES * sizeof *numbers);
    if (!tensor_has_values(tensor) || count > MOST_JSON_VALUES ||
        host->read(host, tensor, 0, count,
                   is_complex ? TSP_C128
                   : is_wide  ? type->dtype
                              : TSP_F64,
                   numbers) < 0)
        return (TspValue)TSP_NONE("values");

    count *= is_complex ? 2 : 1;
    for (uint64_t i = 0; i < count; i++) {
        if (type->epsilon != 0)
            items[i] = (TspValue)TSP_REAL(NULL, numbers[i].real);
        else if (type->dtype == TSP_U64)
            items[i] = (TspValue)TSP_UINT(NULL, numbers[i].integer);
        else
            items[i] =
                (TspValue)TSP_INT(NULL, is_wide ? numbers[i].integer : (int64_t)numbers[i].real);
    }
    return (TspValue)TSP_LIST("values", items, count);
}

void
print_tensor(const TspHost *host, const TspTensor *tensor, const char *slice)
{
    g_autofree char *name = tensor_element_name(tensor, -1);
    g_autofree char *shape = format_index(tensor->view.shape, tensor->view.ndim);
    g_autofree char *dtype =
        format_printable(tensor->original_dtype ?: tensor_dtype_name(host, tensor));
    g_autofree char *part = format_printable(slice);
    g_autofree char *device = tensor->device != NULL && !g_str_equal(tensor->device, "cpu")
                                  ? format_printable(tensor->device)
                                  : NULL;
    host->print(host, "%s%s  %s %s%s%s\n", name, part, dtype, shape, device != NULL ? " on " : "",
                device ?: "");
    for (size_t i = 0; i < tensor->attributes.count; i++) {
        const TspValue *item = &tensor->attributes.items[i];
        g_autofree char *line =
            item->text != NULL ? g_strjoin(": ", item->key, item->text, NULL) : NULL;
        g_autofree char *printable = line != NULL ? format_printable(line) : NULL;
        if (printable != NULL)
            host->print(host, "  %s\n", printable);
    }

    gboolean has_values = tensor_has_values(tensor);
    const TspSummary *summary =
        has_values ? host->summary(host, tensor, TSP_SUMMARY_BASIC) : tensor->summary;
    if (summary != NULL)
        print_summary(host, tensor, summary);
    if (!has_values)
        host->print(host, "  its values cannot be shown: %s\n",
                    tensor->view.dtype == TSP_OPAQUE ? "they are not numbers"
                                                     : "they were not stored");
    if (has_values && summary != NULL && summary->count > 0) {
        print_values(host, tensor);
        histogram_print(host, tensor, summary);
    }

    g_autofree TspValue *items = g_new(TspValue, 2 * MOST_JSON_VALUES);
    TspValue values = list_values(host, tensor, items);
    tensor_add_row(host, tensor, summary, &values);
}
