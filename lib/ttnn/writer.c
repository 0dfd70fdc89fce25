#include "lib/ttnn/writer.h"

#include "lib/analysis/shapes.h"
#include "lib/base/format.h"
#include "lib/base/json.h"
#include "lib/ttnn/identities.h"
#include "lib/ttnn/records.h"

#include <inttypes.h>

typedef struct {
    TspDirection direction;
    int32_t slot;
    int64_t id;
    char *label, *description;
} TensorUse;

typedef struct {
    GArray *uses;
    gboolean has_children;
} PendingOperation;

struct Writer {
    ReportDraft draft;
    Arena *arena;
    Identities *identities;
    ComparisonRecords records;
    GHashTable *open; /* PendingOperation, by the op's id. */
    int64_t count;
};

static void
use_clear(void *use)
{
    g_free(((TensorUse *)use)->label);
    g_free(((TensorUse *)use)->description);
}

static void
open_op_free(void *open)
{
    g_array_unref(((PendingOperation *)open)->uses);
    g_free(open);
}

Writer *
writer_new(const TspHost *host, const char *path, const char *name)
{
    Writer *writer = g_new0(Writer, 1);
    writer->arena = arena_new(&writer->draft);
    writer->identities = identities_new(&writer->draft, writer->arena);
    records_init(&writer->records, &writer->draft);
    writer->open = g_hash_table_new_full(NULL, NULL, NULL, open_op_free);
    if (draft_open(&writer->draft, host, path, name) < 0)
        g_clear_pointer(&writer, writer_free);
    return writer;
}

void
writer_free(Writer *writer)
{
    draft_clear(&writer->draft);
    arena_free(writer->arena);
    identities_free(writer->identities);
    records_clear(&writer->records);
    g_hash_table_unref(writer->open);
    g_free(writer);
}

static PendingOperation *
find_open(const Writer *writer, uint64_t id)
{
    return g_hash_table_lookup(writer->open, GSIZE_TO_POINTER(id));
}

static void
begin_op(Writer *writer, const TspOp *op)
{
    PendingOperation *open = g_new0(PendingOperation, 1), *parent = find_open(writer, op->parent);
    open->uses = g_array_new(FALSE, FALSE, sizeof(TensorUse));
    g_array_set_clear_func(open->uses, use_clear);
    g_hash_table_insert(writer->open, GSIZE_TO_POINTER(op->id), open);
    if (parent != NULL)
        parent->has_children = TRUE;
}

static int64_t
add_operation(Writer *writer, const char *name, TspValue duration, int64_t rank)
{
    int64_t id = ++writer->count;
    DRAFT_RUN(&writer->draft, "INSERT INTO operations VALUES (?, ?, ?)", SQL_INT(id),
              SQL_TEXT(name), duration);
    arena_write_buffers(writer->arena, id, rank);
    return id;
}

static void
add_use(Writer *writer, const TensorUse *use)
{
    DRAFT_RUN(&writer->draft,
              use->direction == TSP_INPUT ? "INSERT INTO input_tensors VALUES (?, ?, ?)"
                                          : "INSERT INTO output_tensors VALUES (?, ?, ?)",
              SQL_INT(writer->count), SQL_INT(use->slot), SQL_INT(use->id));
}

/* Capture leaves out reshapes and transposes, and without them the graph would fall apart. */
static int64_t
identify(Writer *writer, const TspTensor *tensor)
{
    int64_t base = 0, id = identities_assign(writer->identities, tensor, &base);
    if (base != 0) {
        add_operation(writer, "(view)", (TspValue)TSP_REAL(NULL, 0), tensor->op->rank);
        add_use(writer, &(TensorUse){TSP_INPUT, .id = base});
        add_use(writer, &(TensorUse){TSP_OUTPUT, .id = id});
    }
    return id;
}

/* A report's tensors have no names and no values, so both go into an argument. */
static void
see_tensor(Writer *writer, const TspTensor *tensor)
{
    const TspHost *host = writer->draft.report->host;
    PendingOperation *open = find_open(writer, tensor->op->id);
    if (open == NULL)
        return;
    GString *description = g_string_new(NULL);
    shapes_append(description, host, tensor);
    const TspSummary *summary = tensor_best_summary(host, tensor);
    if (summary != NULL && !(tensor->flags & TSP_TENSOR_UNINITIALIZED)) {
        g_autofree char *range = format_range(summary);
        g_string_append_printf(description, ", %s", range);
    }
    TensorUse use = {
        tensor->direction, tensor->slot, identify(writer, tensor),
        g_strdup_printf("%s %d: %s", tensor_direction_name(tensor), tensor->slot, tensor->name),
        g_string_free(description, FALSE)};
    g_array_append_val(open->uses, use);
    DRAFT_RUN(&writer->draft, "INSERT OR IGNORE INTO seen VALUES (?, ?, ?, ?, ?)",
              SQL_INT(tensor->op->id), SQL_TEXT(tensor->name), SQL_INT(use.direction),
              SQL_INT(use.slot), SQL_INT(use.id));
}

static void
write_argument(Writer *writer, const TspValue *value)
{
    g_autoptr(GString) text = g_string_new(value->text);
    if (value->type != TSP_VALUE_TEXT)
        json_append(text, value);
    DRAFT_RUN(&writer->draft, "INSERT INTO operation_arguments VALUES (?, ?, ?)",
              SQL_INT(writer->count), SQL_TEXT(value->key), SQL_TEXT(text->str));
}

static void
write_launch(Writer *writer, const TspLaunch *launch)
{
    g_autofree char *global = format_index((const int64_t *)launch->global, launch->grid_ndim);
    g_autofree char *local = format_index((const int64_t *)launch->local, launch->grid_ndim);
    const TspValue arguments[] = {
        TSP_TEXT("backend", launch->backend), TSP_TEXT("kernel", launch->file),
        TSP_TEXT("entry", launch->entry), TSP_TEXT("global", launch->grid_ndim > 0 ? global : NULL),
        TSP_TEXT("local", launch->grid_ndim > 0 && launch->local[0] > 0 ? local : NULL)};
    for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++) {
        if (arguments[i].text != NULL)
            write_argument(writer, &arguments[i]);
    }
}

static void
write_arguments(Writer *writer, const TspOp *op)
{
    for (size_t i = 0; i < op->attributes.count; i++) {
        const TspValue *attribute = &op->attributes.items[i];
        gboolean is_group =
            attribute->type == TSP_VALUE_MAP && g_str_equal(attribute->key, "arguments");
        for (size_t k = 0; k < (is_group ? attribute->count : 1); k++)
            write_argument(writer, is_group ? &attribute->items[k] : attribute);
    }
    if (op->launch != NULL)
        write_launch(writer, op->launch);
    const TspValue place[] = {TSP_INT("step", op->step), TSP_INT("call", op->call),
                              TSP_INT("rank", op->rank), TSP_INT("graph", op->graph)};
    for (size_t i = 0; i < G_N_ELEMENTS(place); i++) {
        if (i == 0 || place[i].integer != 0)
            write_argument(writer, &place[i]);
    }
}

/* The visualizer labels an operation with the first frame that is spelled as Python does. */
static void
write_stack(Writer *writer, const TspOp *op)
{
    g_autoptr(GString) stack = g_string_new(NULL);
    if (op->file != NULL)
        g_string_printf(stack, "  File \"%s\", line %" PRId64, op->file, op->line);
    if (op->stack != NULL && g_str_has_prefix(op->stack, stack->str))
        g_string_assign(stack, op->stack);
    else
        g_string_append_printf(stack, "\n%s", op->stack ?: "");
    if (op->file != NULL || op->stack != NULL)
        DRAFT_RUN(&writer->draft, "INSERT INTO stack_traces VALUES (?, ?)", SQL_INT(writer->count),
                  SQL_TEXT(stack->str));
}

static TspValue
duration_of(const TspOp *op)
{
    double nanoseconds = op->host_end != 0 ? (double)op->host_end - (double)op->host_begin
                                           : (double)op->device_end - (double)op->device_begin;
    return op->host_end != 0 || op->device_end != 0 ? (TspValue)TSP_REAL(NULL, nanoseconds / 1e9)
                                                    : (TspValue)TSP_NONE(NULL);
}

/* A report has no nesting, so ops are numbered as they end, and mere scopes are dropped. */
static void
end_op(Writer *writer, const TspOp *op, const PendingOperation *open)
{
    if (open == NULL || (open->has_children && open->uses->len == 0))
        return;
    int64_t id = add_operation(writer, op->name, duration_of(op), op->rank);
    DRAFT_RUN(&writer->draft, "INSERT OR IGNORE INTO ops VALUES (?, ?)", SQL_INT(op->id),
              SQL_INT(id));
    for (guint i = 0; i < open->uses->len; i++) {
        const TensorUse *use = &g_array_index(open->uses, TensorUse, i);
        add_use(writer, use);
        write_argument(writer, &(TspValue)TSP_TEXT(use->label, use->description));
    }
    write_arguments(writer, op);
    write_stack(writer, op);
}

int
writer_event(Writer *writer, const TspEvent *event)
{
    switch (event->type) {
    case TSP_EVENT_OP_BEGIN:
        begin_op(writer, event->op);
        break;
    case TSP_EVENT_OP_END:
        end_op(writer, event->op, find_open(writer, event->op->id));
        g_hash_table_remove(writer->open, GSIZE_TO_POINTER(event->op->id));
        break;
    case TSP_EVENT_TENSOR:
        see_tensor(writer, event->tensor);
        break;
    case TSP_EVENT_MEMORY:
        arena_see_memory(writer->arena, event->memory);
        /* An op's inputs may refer to memory that it releases, so ids last until that is reused. */
        if (event->memory->action == TSP_MEMORY_ALLOCATE)
            identities_forget(writer->identities, event->memory->memory_id);
        break;
    case TSP_EVENT_DEVICE:
        arena_see_device(writer->arena, event->device);
        break;
    case TSP_EVENT_MEASUREMENT:
        records_see_measurement(&writer->records, event->op, event->measurement);
        break;
    case TSP_EVENT_FINDING:
        records_see_finding(&writer->records, event->finding);
        break;
    default:
        break;
    }
    return writer->draft.report->failed ? -1 : 0;
}

int
writer_finish(Writer *writer, const TspResult *result)
{
    const TspHost *host = writer->draft.report->host;
    if (writer->count == 0)
        return host->fail(host, "there are no ops to write");
    arena_write_devices(writer->arena);
    records_write(&writer->records, result);
    draft_run(&writer->draft, "COMMIT", NULL, 0);
    return writer->draft.report->failed ? -1 : 0;
}
