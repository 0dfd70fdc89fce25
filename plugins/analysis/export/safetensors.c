/* Writes all tensors into one safetensors file. */
#include "lib/base/format.h"
#include "lib/base/json.h"
#include "lib/numerics/dtype.h"
#include "plugins/analysis/export/exported.h"

#include <tenspect/plugin.h>

enum {
    LARGEST_HEADER = 100000000, /* The most that the safetensors library reads. */
    ALIGNMENT = 8
};

typedef struct {
    const TspTensor *tensor;
    char *name;
    uint32_t element_size;
} SafetensorsEntry;

typedef struct {
    Exported exported; /* First, for exported_finish(). */
    GArray *entries;   /* The header comes first, so nothing can be written before the end. */
} Safetensors;

static char *
as_key(const char *name)
{
    return g_str_equal(name, "__metadata__") ? g_strdup("__metadata__~")
                                             : g_utf8_make_valid(name, -1);
}

static int
safetensors_open(G_GNUC_UNUSED const TspHost *host, void *state)
{
    ((Safetensors *)state)->entries = g_array_new(FALSE, FALSE, sizeof(SafetensorsEntry));
    return 0;
}

static int
safetensors_event(const TspHost *host, void *state, const TspEvent *event)
{
    Safetensors *self = state;
    if (event->type != TSP_EVENT_TENSOR || !exported_admit(&self->exported, host, event->tensor))
        return 0;
    const TspTensor *kept = host->keep(host, event->tensor, TSP_KEEP_VALUES);
    if (kept == NULL)
        return host->fail(host, "too many live values for one file; store a run, and export that");
    SafetensorsEntry entry = {kept, exported_name(&self->exported, kept, as_key),
                              host->dtype(kept->view.dtype)->size};
    g_array_append_val(self->entries, entry);
    self->exported.written++;
    return 0;
}

static void
describe(const TspHost *host, const SafetensorsEntry *entry, uint64_t *end, GString *header)
{
    const TspView *view = &entry->tensor->view;
    TspValue shape[TSP_MAX_DIMS + 1];
    for (int32_t dim = 0; dim <= view->ndim; dim++)
        shape[dim] = (TspValue)TSP_INT(NULL, dim < view->ndim ? view->shape[dim] : 2);
    uint64_t start = *end;
    *end += tsp_view_count(view) * entry->element_size;
    gboolean is_split = view->dtype == TSP_C128;
    if (is_split)
        host->notice(host, "safetensors has no c128, so it is f64 with a last dimension of 2");
    const char *dtype = dtype_spelling(is_split ? TSP_F64 : view->dtype, SPELLING_SAFETENSORS);
    const TspValue offsets[] = {TSP_UINT(NULL, start), TSP_UINT(NULL, *end)};
    const TspValue items[] = {TSP_TEXT("dtype", dtype),
                              TSP_LIST("shape", shape, view->ndim + is_split),
                              TSP_LIST("data_offsets", offsets, 2)};
    json_append(g_string_append_c(header, header->len > 0 ? ',' : '{'),
                &(TspValue)TSP_TEXT(NULL, entry->name));
    json_append(g_string_append_c(header, ':'),
                &(TspValue)TSP_MAP(NULL, items, G_N_ELEMENTS(items)));
}

/* The format allows no gaps, so only this order keeps every tensor aligned. */
static int
widest_first(const void *a, const void *b)
{
    return (int)((const SafetensorsEntry *)b)->element_size -
           (int)((const SafetensorsEntry *)a)->element_size;
}

static int
safetensors_conclude(const TspHost *host, void *state, const TspResult *result)
{
    Safetensors *self = state;
    if (result_broke_off(result))
        return 0;
    g_array_sort(self->entries, widest_first);
    g_autoptr(GString) header = g_string_new(NULL);
    uint64_t end = 0;
    for (guint i = 0; i < self->entries->len; i++)
        describe(host, &g_array_index(self->entries, SafetensorsEntry, i), &end, header);
    g_string_append_printf(header, "}%*s", (int)(-(header->len + 1) % ALIGNMENT), "");
    if (header->len > LARGEST_HEADER)
        return host->fail(host, "there are too many tensors for one safetensors file; use --steps");

    const char *path = host->option(host, "output")->text;
    g_autoptr(Output) output = output_open(host, path);
    uint64_t length = GUINT64_TO_LE(header->len);
    if (output == NULL || output_write(output, &length, sizeof length) < 0 ||
        output_write(output, header->str, header->len) < 0)
        return -1;
    for (guint i = 0; i < self->entries->len; i++) {
        if (output_write_values(output, g_array_index(self->entries, SafetensorsEntry, i).tensor) <
            0)
            return -1;
    }
    if (output_commit(output) < 0)
        return -1;
    if (!output_is_printed(output))
        host->print(host, "wrote %s to %s\n", format_count(self->entries->len, "tensor").text,
                    path);
    return 0;
}

static void
safetensors_close(const TspHost *host, void *state)
{
    Safetensors *self = state;
    for (guint i = 0; i < self->entries->len; i++) {
        host->release(g_array_index(self->entries, SafetensorsEntry, i).tensor);
        g_free(g_array_index(self->entries, SafetensorsEntry, i).name);
    }
    g_array_unref(self->entries);
    exported_clear(&self->exported);
}

static const TspOption options[] = {
    {"output", TSP_OPTION_PATH, .flags = TSP_OPTION_REQUIRED | TSP_OPTION_OUTPUT,
     .help = "the file to write"},
    {0},
};

TSP_ANALYSIS(.name = "safetensors", .summary = "writes all tensors into one safetensors file",
             .options = options, .state_size = sizeof(Safetensors), .open = safetensors_open,
             .close = safetensors_close, .event = safetensors_event, .finish = exported_finish,
             .conclude = safetensors_conclude);
