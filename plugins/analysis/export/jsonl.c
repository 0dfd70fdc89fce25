/* Writes each event as a line of JSON. */
#include "lib/analysis/lines.h"
#include "lib/analysis/tensor.h"
#include "lib/base/flag-names.h"
#include "lib/base/json.h"

#define WRITE_LINE(output, event, kind, ...)                                                       \
    write_line(output, event, kind, (const TspValue[]){__VA_ARGS__},                               \
               sizeof((const TspValue[]){__VA_ARGS__}) / sizeof(TspValue))

static int
write_line(Output *output, const TspEvent *event, const char *kind, const TspValue *items,
           size_t count)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(TspValue));
    const TspValue head[] = {
        TSP_TEXT("event", kind),
        json_optional("op_id", event->op != NULL, event->op != NULL ? (int64_t)event->op->id : 0)};
    g_array_append_vals(g_array_append_vals(all, head, G_N_ELEMENTS(head)), items, count);
    g_autoptr(GString) line = g_string_new(NULL);
    json_append(line, &(TspValue)TSP_MAP(NULL, (const TspValue *)(void *)all->data, all->len));
    g_string_append_c(line, '\n');
    return output_write(output, line->str, line->len);
}

static TspValue
as_map(const char *key, const TspValue *map)
{
    return (TspValue)TSP_MAP(key, map->items, map->count);
}

static int
write_op(Output *output, const TspEvent *event)
{
    const TspOp *op = event->op;
    gboolean on_host = op->host_end != 0, on_device = op->device_end != 0;
    TspValue traits[G_N_ELEMENTS(trait_names)];
    return WRITE_LINE(
        output, event, "op", json_optional("parent", op->parent != 0, (int64_t)op->parent),
        TSP_TEXT("name", op->name), TSP_TEXT("type", op->type), TSP_INT("call", op->call),
        TSP_INT("step", op->step), TSP_INT("rank", op->rank), TSP_INT("graph", op->graph),
        TSP_UINT("thread", op->thread), json_optional("host_begin", on_host, op->host_begin),
        json_optional("host_end", on_host, op->host_end),
        json_optional("device_begin", on_device, op->device_begin),
        json_optional("device_end", on_device, op->device_end), TSP_TEXT("file", op->file),
        json_optional("line", op->line > 0, op->line), TSP_TEXT("stack", op->stack),
        TSP_TEXT("group", op->group), json_optional("sequence", op->group != NULL, op->sequence),
        op->roundoff > 0 ? (TspValue)TSP_REAL("roundoff", op->roundoff)
                         : (TspValue)TSP_NONE("roundoff"),
        flag_names_list("traits", op->traits, trait_names, traits),
        as_map("attributes", &op->attributes));
}

static int
write_tensor(const TspHost *host, Output *output, const TspEvent *event)
{
    TensorRow row;
    TspValue values =
        tensor_row(host, event->tensor, tensor_best_summary(host, event->tensor), &row);
    TspValue flags[G_N_ELEMENTS(tensor_flag_names)];
    row.items[values.count++] =
        flag_names_list("flags", event->tensor->flags, tensor_flag_names, flags);
    return write_line(output, event, "tensor", values.items, values.count);
}

static int
write_memory(Output *output, const TspEvent *event)
{
    static const char *const actions[] = {"sample", "allocate", "release"};
    const TspMemory *memory = event->memory;
    if ((size_t)memory->action >= G_N_ELEMENTS(actions))
        return 0;
    return WRITE_LINE(output, event, "memory", TSP_TEXT("action", actions[memory->action]),
                      TSP_TEXT("device", memory->device), TSP_TEXT("kind", memory->kind),
                      TSP_INT("time", memory->time), TSP_INT("step", memory->step),
                      TSP_INT("rank", memory->rank), TSP_UINT("address", memory->address),
                      TSP_UINT("bytes", memory->bytes), TSP_UINT("allocated", memory->allocated),
                      TSP_UINT("reserved", memory->reserved));
}

static int
write_finding(Output *output, const TspEvent *event)
{
    FindingRow row;
    TspValue values = json_finding(event->finding, &row);
    return write_line(output, event, "finding", values.items, values.count);
}

static int
jsonl_event(const TspHost *host, void *state, const TspEvent *event)
{
    Output *output = *(Output **)state;
    const TspMeasurement *measurement = event->measurement;
    switch (event->type) {
    case TSP_EVENT_OP_END:
        return write_op(output, event);
    case TSP_EVENT_TENSOR:
        return write_tensor(host, output, event);
    case TSP_EVENT_MEMORY:
        return write_memory(output, event);
    case TSP_EVENT_FINDING:
        return write_finding(output, event);
    case TSP_EVENT_MEASUREMENT:
        return WRITE_LINE(output, event, "measurement", TSP_TEXT("name", measurement->name),
                          TSP_TEXT("plugin", measurement->plugin),
                          TSP_TEXT("tensor", measurement->tensor),
                          as_map("values", &measurement->values));
    case TSP_EVENT_DEVICE:
        return WRITE_LINE(output, event, "device", TSP_TEXT("name", event->device->name),
                          TSP_TEXT("backend", event->device->backend),
                          as_map("properties", &event->device->properties));
    case TSP_EVENT_ARTIFACT:
        return WRITE_LINE(output, event, "artifact", TSP_TEXT("name", event->artifact->name),
                          TSP_TEXT("kind", event->artifact->kind),
                          TSP_UINT("bytes", event->artifact->size));
    default:
        return 0;
    }
}

TSP_ANALYSIS(.name = "jsonl", .summary = "writes each event as a line of JSON",
             .options = lines_options, .state_size = sizeof(Output *), .open = lines_open,
             .close = lines_close, .event = jsonl_event, .conclude = lines_conclude);
