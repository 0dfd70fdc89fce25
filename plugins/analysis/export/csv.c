/* Writes a row for each tensor, with its summary. */
#include "lib/analysis/lines.h"
#include "lib/analysis/tensor.h"
#include "lib/base/format.h"

#include <inttypes.h>

static const char *const key_columns[] = {"name",  "op",    "call",      "direction",
                                          "slot",  "step",  "rank",      "graph",
                                          "dtype", "shape", "has_values"};
static const char *const statistic_columns[] = {
    "count", "min",     "max",     "mean", "std",      "abs_mean", "l2",
    "nan",   "pos_inf", "neg_inf", "zero", "negative", "positive", "subnormal"};

static void
append_text(GString *row, const char *text, gboolean is_for_terminal)
{
    /* Later on, a line end in a cell could not be told from one that ends a row. */
    g_autofree char *valid = is_for_terminal ? format_printable(text) : g_utf8_make_valid(text, -1);
    g_autoptr(GString) cell = g_string_new(valid);
    /* A spreadsheet would run it as a formula, even in quotes. */
    if (strspn(valid, "\t\r\n") > 0 || strspn(valid + strspn(valid, " "), "=+-@") > 0)
        g_string_prepend_c(cell, '\'');
    g_string_replace(cell, "\"", "\"\"", 0);
    g_string_append_printf(row, strpbrk(valid, ",;\"\t\r\n") != NULL ? "\"%s\"" : "%s", cell->str);
}

static void
append_cell(GString *row, const TspValue *value, gboolean is_for_terminal)
{
    if (value->type == TSP_VALUE_TEXT)
        append_text(row, value->text ?: "", is_for_terminal);
    else if (value->type == TSP_VALUE_BOOL)
        g_string_append(row, value->integer != 0 ? "true" : "false");
    else if (value->type == TSP_VALUE_INT || value->type == TSP_VALUE_UINT)
        g_string_append_printf(row, value->type == TSP_VALUE_INT ? "%" PRId64 : "%" PRIu64,
                               value->integer);
    else if (value->type == TSP_VALUE_REAL)
        g_string_append(row, format_exactly(value->real).text);
    if (value->type != TSP_VALUE_LIST)
        return;
    g_string_append(row, "\"[");
    for (size_t i = 0; i < value->count; i++)
        append_cell(g_string_append(row, i > 0 ? ", " : ""), &value->items[i], is_for_terminal);
    g_string_append(row, "]\"");
}

/* `values` is NULL for the headings. */
static int
write_row(Output *output, const TspValue *values)
{
    g_autoptr(GString) row = g_string_new(NULL);
    gboolean is_for_terminal = output_is_terminal(output);
    size_t keys = G_N_ELEMENTS(key_columns);
    for (size_t i = 0; i < keys + G_N_ELEMENTS(statistic_columns); i++) {
        const char *column = i < keys ? key_columns[i] : statistic_columns[i - keys];
        const TspValue *map = i < keys ? values : tsp_value_get(values, "stats");
        append_cell(g_string_append(row, i > 0 ? "," : ""),
                    values != NULL ? tsp_value_get(map, column) : &(TspValue)TSP_TEXT(NULL, column),
                    is_for_terminal);
    }
    g_string_append(row, "\r\n");
    return output_write(output, row->str, row->len);
}

static int
csv_open(const TspHost *host, void *state)
{
    return lines_open(host, state) ?: write_row(*(Output **)state, NULL);
}

static int
csv_event(const TspHost *host, void *state, const TspEvent *event)
{
    if (event->type != TSP_EVENT_TENSOR)
        return 0;
    TensorRow row;
    TspValue values =
        tensor_row(host, event->tensor, tensor_best_summary(host, event->tensor), &row);
    return write_row(*(Output **)state, &values);
}

TSP_ANALYSIS(.name = "csv", .summary = "writes a table of tensors and their summaries",
             .options = lines_options, .state_size = sizeof(Output *), .open = csv_open,
             .close = lines_close, .event = csv_event, .conclude = lines_conclude);
