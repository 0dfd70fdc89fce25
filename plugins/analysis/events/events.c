/* Prints every event on a line, to see what a source yields or an earlier stage measured. */
#include "lib/analysis/tensor.h"
#include "lib/base/format.h"

#include <inttypes.h>
#include <tenspect/plugin.h>

static void
add(GArray *fields, TspValue value)
{
    g_array_append_val(fields, value);
}

static void
add_all(GArray *fields, const TspValue *map)
{
    g_array_append_vals(fields, map->items, (guint)map->count);
}

static void
add_duration(GArray *fields, const char *key, int64_t begin, int64_t end)
{
    if (end != 0)
        add(fields, (TspValue)TSP_INT(key, end - begin));
}

/* Returns the name of the event's type, or NULL for one that this plugin does not know. */
static const char *
describe(const TspHost *host, const TspEvent *event, GArray *fields)
{
    const TspOp *op = event->op != NULL ? event->op : &(TspOp){0};
    switch (event->type) {
    case TSP_EVENT_OP_BEGIN:
        add(fields, (TspValue)TSP_TEXT("type", op->type));
        add_all(fields, &op->attributes);
        return "begin";
    case TSP_EVENT_OP_END:
        if (host->option(host, "times")->integer) {
            add_duration(fields, "host_ns", op->host_begin, op->host_end);
            add_duration(fields, "device_ns", op->device_begin, op->device_end);
        }
        return "end";
    case TSP_EVENT_TENSOR:
        add(fields, (TspValue)TSP_TEXT("name", event->tensor->name));
        add(fields, (TspValue)TSP_TEXT("direction", tensor_direction_name(event->tensor)));
        add(fields, (TspValue)TSP_INT("slot", event->tensor->slot));
        add(fields, (TspValue)TSP_TEXT("dtype", tensor_dtype_name(host, event->tensor)));
        add(fields, (TspValue)TSP_INT("elements", tsp_view_count(&event->tensor->view)));
        add(fields, (TspValue)TSP_INT("version", event->tensor->version));
        return "tensor";
    case TSP_EVENT_MEMORY:
        add(fields, (TspValue)TSP_TEXT("device", event->memory->device));
        add(fields, (TspValue)TSP_INT("bytes", event->memory->action == TSP_MEMORY_SAMPLE
                                                   ? event->memory->allocated
                                                   : event->memory->bytes));
        return event->memory->action == TSP_MEMORY_SAMPLE     ? "memory"
               : event->memory->action == TSP_MEMORY_ALLOCATE ? "allocate"
                                                              : "release";
    case TSP_EVENT_DEVICE:
        add(fields, (TspValue)TSP_TEXT("backend", event->device->backend));
        add(fields, (TspValue)TSP_TEXT("name", event->device->name));
        return "device";
    case TSP_EVENT_ARTIFACT:
        add(fields, (TspValue)TSP_TEXT("name", event->artifact->name));
        add(fields, (TspValue)TSP_TEXT("kind", event->artifact->kind));
        return "artifact";
    case TSP_EVENT_MEASUREMENT:
        add(fields, (TspValue)TSP_TEXT("name", event->measurement->name));
        add(fields, (TspValue)TSP_TEXT("tensor", event->measurement->tensor));
        add_all(fields, &event->measurement->values);
        return "measurement";
    case TSP_EVENT_FINDING:
        add(fields, (TspValue)TSP_TEXT("kind", event->finding->kind));
        add(fields, (TspValue)TSP_TEXT("tensor", event->finding->tensor));
        return "finding";
    case TSP_EVENT_KEEP:
        break;
    }
    return NULL;
}

static void
print_field(const TspValue *field, GString *line)
{
    g_autofree char *key = format_printable(field->key ?: "");
    g_autofree char *text = field->text != NULL ? format_printable(field->text) : NULL;
    if (text != NULL)
        g_string_append_printf(line, " %s=%s", key, text);
    else if (field->type == TSP_VALUE_REAL)
        g_string_append_printf(line, " %s=%s", key, format_real(field->real).text);
    else if (field->type == TSP_VALUE_INT || field->type == TSP_VALUE_BOOL)
        g_string_append_printf(line, " %s=%" PRId64, field->key, field->integer);
}

static int
events_event(const TspHost *host, G_GNUC_UNUSED void *state, const TspEvent *event)
{
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(TspValue));
    if (event->op != NULL) {
        add(fields, (TspValue)TSP_TEXT("op", event->op->name));
        add(fields, (TspValue)TSP_INT("call", event->op->call));
        add(fields, (TspValue)TSP_INT("step", event->op->step));
    }
    const char *type = describe(host, event, fields);
    if (type == NULL)
        return 0;

    g_autoptr(GString) line = g_string_new(type);
    for (guint i = 0; i < fields->len; i++)
        print_field(&g_array_index(fields, TspValue, i), line);
    host->print(host, "%s\n", line->str);
    g_array_prepend_vals(fields, &(TspValue)TSP_TEXT("event", type), 1);
    host->row(host, "events",
              &(TspValue)TSP_MAP(NULL, (TspValue *)(void *)fields->data, fields->len));
    return 0;
}

static const TspOption options[] = {
    {"times", TSP_OPTION_BOOL, "true", .help = "include durations, which differ from run to run"},
    {0},
};

TSP_ANALYSIS(.name = "events", .summary = "prints every event, with times and measurements",
             .options = options, .event = events_event);
