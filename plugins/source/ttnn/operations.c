#include "plugins/source/ttnn/operations.h"

#include "plugins/source/ttnn/tensors.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_DEVICE_COLUMNS = 32
};

#define LONGEST_SECONDS 1e9

struct Operations {
    Report *report;
    Rows *rows, *arguments, *stacks;
    Buffers *buffers;
    Verdicts *verdicts;
    Tensors *tensors;
    GRegex *frame;
    /* A report has only durations, so its operations are laid end to end. */
    int64_t clock;
    int64_t latest;
    gboolean latest_is_timed;
};

Operations *
operations_new(Report *report)
{
    Operations *operations = g_new0(Operations, 1);
    operations->report = report;
    operations->rows = rows_new(report, TABLE_OPERATIONS, NULL);
    rows_sort(operations->rows);
    operations->arguments = rows_new(report, TABLE_ARGUMENTS, NULL);
    operations->stacks = rows_new(report, TABLE_STACKS, NULL);
    operations->buffers = buffers_new(report);
    operations->verdicts = verdicts_new(report);
    operations->tensors = tensors_new(report, operations->buffers, operations->verdicts);
    operations->frame = g_regex_new("File \"([^\"\n]*)\", line (\\d{1,9})", G_REGEX_RAW, 0, NULL);
    return operations;
}

void
operations_free(Operations *operations)
{
    rows_free(operations->rows);
    rows_free(operations->arguments);
    rows_free(operations->stacks);
    tensors_free(operations->tensors);
    buffers_free(operations->buffers);
    verdicts_free(operations->verdicts);
    g_regex_unref(operations->frame);
    g_free(operations);
}

static int
emit_devices(Report *report)
{
    g_autoptr(Rows) devices = rows_new(report, TABLE_DEVICES, NULL);
    while (rows_next(devices)) {
        TspValue properties[MOST_DEVICE_COLUMNS];
        for (int column = 0; column < rows_width(devices); column++)
            properties[column] = rows_cell(devices, column);
        Word name = buffers_device_name(rows_integer(devices, COLUMN_ID));
        TspDevice device = {name.text, "ttnn", TSP_MAP(NULL, properties, rows_width(devices))};
        if (report->host->emit(report->host, &(TspEvent){TSP_EVENT_DEVICE, .device = &device}) < 0)
            return -1;
    }
    return 0;
}

static void
set_times(Operations *operations, TspOp *op)
{
    TspValue cell = rows_cell(operations->rows, OPERATION_DURATION);
    double seconds = cell.type == TSP_VALUE_INT ? (double)cell.integer : cell.real;
    int64_t end = 0;
    operations->latest_is_timed = cell.type != TSP_VALUE_NONE;
    if (cell.type == TSP_VALUE_NONE)
        return;
    if (cell.type == TSP_VALUE_TEXT || seconds < 0 || seconds > LONGEST_SECONDS ||
        __builtin_add_overflow(operations->clock, llround(seconds * 1e9), &end)) {
        report_warn(operations->report, "the duration of operation %" PRId64 " is no time",
                    operations->latest);
        return;
    }
    op->host_begin = operations->clock;
    op->host_end = operations->clock = end;
}

static TspOp *
begin_op(Operations *operations, int64_t id)
{
    const TspHost *host = operations->report->host;
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
    g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(TspValue));
    Rows *rows = operations->arguments;
    for (rows_seek(rows, id); rows_next(rows);) {
        const char *name = g_string_chunk_insert(texts, rows_text(rows, ARGUMENT_NAME) ?: "");
        const char *value = rows_text(rows, ARGUMENT_VALUE);
        TspValue argument = value != NULL
                                ? (TspValue)TSP_TEXT(name, g_string_chunk_insert(texts, value))
                                : (TspValue)TSP_NONE(name);
        g_array_append_val(arguments, argument);
    }
    const TspValue attributes[] = {
        TSP_INT("operation_id", id),
        TSP_MAP("arguments", (TspValue *)(void *)arguments->data, arguments->len)};

    const char *name = rows_text(operations->rows, OPERATION_NAME) ?: "unnamed";
    TspOp op = {.name = name,
                .type = name,
                .rank = operations->report->rank,
                .flags = TSP_OP_AMONG_UNSEEN,
                .attributes = TSP_MAP(NULL, attributes, G_N_ELEMENTS(attributes))};
    set_times(operations, &op);

    g_autoptr(GMatchInfo) frame = NULL;
    g_autofree char *file = NULL;
    op.stack = rows_find(operations->stacks, id) ? rows_text(operations->stacks, STACK_TEXT) : NULL;
    if (op.stack != NULL && g_regex_match(operations->frame, op.stack, 0, &frame)) {
        g_autofree char *line = g_match_info_fetch(frame, 2);
        op.file = file = g_match_info_fetch(frame, 1);
        op.line = g_ascii_strtoll(line, NULL, 10);
    }
    return host->op_begin(host, &op);
}

static int
play_operation(Operations *operations, int64_t id)
{
    operations->latest = id;
    TspOp *op = begin_op(operations, id);
    if (op == NULL)
        return -1;
    gboolean is_deallocation = g_str_equal(ttnn_without_prefix(op->name), "deallocate");
    buffers_read(operations->buffers, id, is_deallocation);
    /* Freeing a tensor does not count as using it, so there the release comes first. */
    if ((is_deallocation && buffers_emit(operations->buffers, op, operations->clock) < 0) ||
        tensors_emit(operations->tensors, id, op, TSP_INPUT) < 0)
        return -1;
    tensors_claim_outputs(operations->tensors, id);
    if (buffers_emit(operations->buffers, op, operations->clock) < 0 ||
        tensors_emit(operations->tensors, id, op, TSP_OUTPUT) < 0 ||
        verdicts_on_operation(operations->verdicts, id, op) < 0)
        return -1;
    return operations->report->host->op_end(operations->report->host, op);
}

int
operations_next(Operations *operations)
{
    Report *report = operations->report;
    if (operations->clock == 0) {
        operations->clock = 1;
        return emit_devices(report) ?: 1;
    }
    if (rows_next(operations->rows))
        return play_operation(operations, rows_integer(operations->rows, COLUMN_ID)) ?: 1;

    /* TT-NN writes an operation's row before it runs, and its duration afterwards. */
    if (operations->clock > 1 && !operations->latest_is_timed)
        report_warn(report,
                    "its last operation, %" PRId64 ", has no duration: it may not have ended",
                    operations->latest);
    return report->failed ? -1
                          : tensors_emit_rest(operations->tensors)
                                ?: verdicts_conclude(operations->verdicts);
}
