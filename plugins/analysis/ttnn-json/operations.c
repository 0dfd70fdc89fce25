/* The serializers of operations, and of their inputs and outputs. */
#include "plugins/analysis/ttnn-json/graph.h"
#include "plugins/analysis/ttnn-json/route.h"
#include "plugins/analysis/ttnn-json/tensors.h"

static const TableId use_tables[] = {TABLE_INPUTS, TABLE_OUTPUTS};
static const char *const use_keys[] = {"\"inputs\":", "\"outputs\":"};

typedef struct {
    JsonStream *stream;
    TensorSerializer *tensors;
    Rows *stacks, *graphs, *arguments, *uses[2];
    sqlite3_stmt *is_json;
} Parts;

/* `filter` is optional, and is about operation_id. */
static Parts
parts_open(JsonStream *stream, const char *filter)
{
    Report *report = stream->report;
    return (Parts){
        stream,
        tensors_new(stream),
        rows_new(report, TABLE_STACKS, filter),
        rows_new(report, TABLE_GRAPHS, filter),
        rows_new(report, TABLE_ARGUMENTS, filter),
        {rows_new(report, TABLE_INPUTS, filter), rows_new(report, TABLE_OUTPUTS, filter)},
        report_prepare(report, "SELECT json_valid(?)")};
}

static void
parts_close(Parts *parts)
{
    tensors_free(parts->tensors);
    rows_free(parts->stacks);
    rows_free(parts->graphs);
    rows_free(parts->arguments);
    rows_free(parts->uses[0]);
    rows_free(parts->uses[1]);
    sqlite3_finalize(parts->is_json);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parts, parts_close)

static void
put_rows(JsonStream *stream, const char *key, Rows *rows)
{
    put(stream->text, key);
    put(stream->text, "[");
    for (; rows_next(rows); stream_drain(stream)) {
        put(stream->text, "{");
        put_columns(stream->text, rows, 0);
        put_end(stream->text, '}');
    }
    put_end(stream->text, ']');
}

static gboolean
has_compared_tensor(Parts *parts, int64_t id)
{
    for (int side = 0; side < 2; side++) {
        for (rows_seek(parts->uses[side], id); rows_next(parts->uses[side]);) {
            if (tensors_has_comparison(parts->tensors, rows_integer(parts->uses[side], USE_TENSOR)))
                return TRUE;
        }
    }
    return FALSE;
}

/* The visualizer's list and its view of one operation differ in small ways, which are kept. */
static void
put_operation(Parts *parts, const Rows *operation, gboolean is_alone)
{
    GString *text = parts->stream->text;
    int64_t id = rows_integer(operation, COLUMN_ID);
    gboolean (*find)(Rows *, int64_t) = is_alone ? rows_find : rows_find_last;
    put_member(text, "id", operation, COLUMN_ID);
    put_columns(text, operation, OPERATION_NAME);
    if (find(parts->stacks, id))
        put_columns(text, parts->stacks, STACK_TEXT);
    else
        put(text, is_alone ? "\"stack_trace\":\"\"," : "\"stack_trace\":null,");
    put(text, "\"device_operations\":");
    if (find(parts->graphs, id))
        graph_put(parts->stream, parts->is_json, parts->graphs);
    else
        put(text, "[],");
    rows_seek(parts->arguments, id);
    put_rows(parts->stream, "\"arguments\":", parts->arguments);
    gboolean with_comparison = is_alone && has_compared_tensor(parts, id);
    for (int side = 0; side < 2; side++) {
        put(text, use_keys[side]);
        rows_seek(parts->uses[side], id);
        tensors_put_uses(parts->tensors, parts->uses[side], with_comparison);
    }
}

void
serialize_operations(JsonStream *stream, G_GNUC_UNUSED const Route *route)
{
    report_require(stream->report, TABLE_OPERATIONS);
    g_auto(Parts) parts = parts_open(stream, NULL);
    g_autoptr(Rows) operations = rows_new(stream->report, TABLE_OPERATIONS, NULL);
    rows_sort(operations);
    put(stream->text, "[");
    for (; rows_next(operations); stream_drain(stream)) {
        put(stream->text, "{");
        put_operation(&parts, operations, FALSE);
        put_end(stream->text, '}');
    }
    put_end(stream->text, ']');
}

void
serialize_operation(JsonStream *stream, const Route *route)
{
    g_autoptr(Rows) operation = route_subject(stream, route, TABLE_OPERATIONS, "operation");
    if (stream->report->failed)
        return;
    g_autofree char *filter = g_strdup_printf("operation_id = %" G_GINT64_FORMAT, route->id);
    g_auto(Parts) parts = parts_open(stream, filter);
    g_autoptr(Rows) devices = rows_new(stream->report, TABLE_DEVICES, NULL);
    g_autoptr(Rows) buffers = route_rows(stream, route, TABLE_BUFFERS);
    put(stream->text, "{");
    put_operation(&parts, operation, TRUE);
    put(stream->text, "\"l1_sizes\":[");
    while (rows_next(devices))
        put_cell(stream->text, devices, DEVICE_L1_SIZE);
    put_end(stream->text, ']');
    put_rows(stream, "\"buffers\":", buffers);
    put_end(stream->text, '}');
}

static void
put_uses_by_operation(JsonStream *stream, TensorSerializer *tensors, TableId table)
{
    report_require(stream->report, table);
    g_autoptr(Rows) sorted = rows_new(stream->report, table, "typeof(operation_id) = 'integer'");
    g_autoptr(Rows) uses = rows_new(stream->report, table, NULL);
    rows_sort(sorted);
    put(stream->text, "{");
    for (int64_t previous = 0, count = 0; rows_next(sorted);) {
        int64_t id = rows_integer(sorted, COLUMN_ID);
        if (count++ > 0 && id == previous)
            continue;
        g_string_append_printf(stream->text, "\"%" G_GINT64_FORMAT "\":", id);
        rows_seek(uses, previous = id);
        tensors_put_uses(tensors, uses, FALSE);
    }
    put_end(stream->text, '}');
}

void
serialize_inputs_outputs(JsonStream *stream, G_GNUC_UNUSED const Route *route)
{
    g_autoptr(TensorSerializer) tensors = tensors_new(stream);
    put(stream->text, "{");
    for (int side = 0; side < 2; side++) {
        put(stream->text, use_keys[side]);
        put_uses_by_operation(stream, tensors, use_tables[side]);
    }
    put_end(stream->text, '}');
}
