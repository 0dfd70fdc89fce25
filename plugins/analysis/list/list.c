/* Lists tensors with their summaries. */
#include "plugins/common/format.h"
#include "plugins/common/table.h"
#include "plugins/common/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <tenspect/plugin.h>

typedef struct {
    GPtrArray *tensors; /* Kept with their summaries, since the columns depend on all of them. */
    gboolean has_ops, has_steps, has_ranks;
} List;

static int
list_open(const TspHost *host, void *state)
{
    ((List *)state)->tensors = g_ptr_array_new_with_free_func((GDestroyNotify)host->release);
    return 0;
}

static void
list_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    g_ptr_array_unref(((List *)state)->tensors);
}

static int
list_event(const TspHost *host, void *state, const TspEvent *event)
{
    List *list = state;
    const TspTensor *tensor = event->tensor;
    if (event->type != TSP_EVENT_TENSOR)
        return 0;
    tensor_add_row(host, tensor, tensor_best_summary(host, tensor), NULL);
    g_ptr_array_add(list->tensors, (void *)host->keep(host, tensor, TSP_KEEP_SUMMARY));
    list->has_ops |= !g_str_equal(tensor->op->name, tensor->name) || tensor->op->call > 0 ||
                     tensor->direction == TSP_INPUT || tensor->slot > 0;
    list->has_steps |= tensor->op->step > 0;
    list->has_ranks |= tensor->op->rank > 0;
    return 0;
}

static void
add_statistic(Table *table, const TspSummary *summary, uint32_t part, double value)
{
    table_add(table, (summary->parts & part) && !isnan(value) ? format_real(value).text : "-");
}

static void
add_tensor(const TspHost *host, const List *list, const TspTensor *tensor, Table *table)
{
    const TspOp *op = tensor->op;
    g_autofree char *place =
        op->call == 0 && g_str_equal(op->name, tensor->name)
            ? g_strdup_printf("%s %d", tensor_direction_name(tensor), tensor->slot)
            : tensor_describe_place(tensor);
    g_autofree char *shape = format_index(tensor->view.shape, tensor->view.ndim);
    table_add(table, tensor->name);
    table_add(table, list->has_ops ? place : "");
    table_add(table, list->has_steps ? format_digits((double)op->step, 17).text : "");
    table_add(table, list->has_ranks ? format_digits((double)op->rank, 17).text : "");
    table_add(table, tensor->original_dtype != NULL ? tensor->original_dtype
                                                    : tensor_dtype_name(host, tensor));
    table_add(table, shape);

    const TspSummary none = {0}, *summary = tensor->summary != NULL ? tensor->summary : &none;
    g_autofree char *nonfinite = format_nonfinite(summary);
    add_statistic(table, summary, TSP_SUMMARY_RANGE, summary->min);
    add_statistic(table, summary, TSP_SUMMARY_RANGE, summary->max);
    add_statistic(table, summary, TSP_SUMMARY_MEAN, summary->mean);
    add_statistic(table, summary, TSP_SUMMARY_STD, summary->std);
    table_add(table, nonfinite);
}

static int
list_finish(const TspHost *host, void *state)
{
    const List *list = state;
    if (list->tensors->len == 0)
        return 0;
    g_autoptr(Table) table = table_new("llrrllrrrrl");
    const char *const headings[] = {"tensor",
                                    list->has_ops ? "op" : "",
                                    list->has_steps ? "step" : "",
                                    list->has_ranks ? "rank" : "",
                                    "dtype",
                                    "shape",
                                    "min",
                                    "max",
                                    "mean",
                                    "std",
                                    "non-finite"};
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        table_add(table, headings[i]);
    for (guint i = 0; i < list->tensors->len; i++)
        add_tensor(host, list, list->tensors->pdata[i], table);
    g_autofree char *text = table_format(table, "");
    host->print(host, "%s", text);
    return 0;
}

TSP_ANALYSIS(.name = "list", .summary = "lists tensors with their summaries",
             .state_size = sizeof(List), .open = list_open, .close = list_close,
             .event = list_event, .finish = list_finish);
