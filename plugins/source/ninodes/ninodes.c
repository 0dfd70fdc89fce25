/* Reads the capture folders of rocm-ninodes, a set of ComfyUI nodes for AMD's GPUs. */
#include "lib/base/format.h"
#include "lib/files/file-source.h"
#include "lib/files/objects.h"
#include "lib/files/table-probe.h"
#include "plugins/source/ninodes/timeline.h"

#include <xxhash.h>

enum {
    MOST_PROBED = 8,
    HASHED_AT_ONCE = 256 << 10
};

typedef struct {
    NodeRecords *records;
    NodeTimeline *timeline;
    guint next;
} Ninodes;

static TspProbe
ninodes_probe(const TspRequest *request)
{
    g_autoptr(NodeRecords) records = request->is_folder ? records_list(request->path) : NULL;
    /* Try several files, since one may have been truncated. */
    for (guint i = 0, tried = 0; records != NULL && i < records->records->len; i++) {
        const NodeRecord *record = records->records->pdata[i];
        if (record->kind == RECORD_OTHER)
            continue;
        if (tried++ == MOST_PROBED)
            break;
        g_autoptr(Pickle) pickle = record_read(record, NULL);
        if (pickle != NULL &&
            (record_has_envelope(pickle) || record_field(pickle, "function")->type == PY_TEXT))
            return TSP_PROBE_YES;
    }
    return TSP_PROBE_NO;
}

/* Captures do not say which tensor is which, but one node's output is the next one's input bit for
 * bit. */
static uint64_t
identify(const Entry *entry)
{
    if (entry->bytes == NULL)
        return 0;
    const TspView *view = &entry->view;
    uint64_t hash = XXH3_64bits_withSeed(view->shape, view->ndim * sizeof *view->shape,
                                         entry->offset << 8 | view->dtype);
    if (view->strides != NULL)
        hash = XXH3_64bits_withSeed(view->strides, view->ndim * sizeof *view->strides, hash);
    g_autofree void *piece = g_malloc(HASHED_AT_ONCE);
    for (uint64_t at = 0, size = blob_size(entry->bytes); at < size; at += HASHED_AT_ONCE) {
        size_t length = MIN(HASHED_AT_ONCE, size - at);
        if (blob_read(entry->bytes, at, length, piece) != 0)
            return 0;
        hash = XXH3_64bits_withSeed(piece, length, hash);
    }
    return hash;
}

static int
emit_entries(const TspHost *host, const NodeRecord *record, Contents *contents, const TspOp *op)
{
    contents_settle_types(contents, FALSE);
    for (guint i = 0; i < contents->entries->len; i++) {
        const Entry *entry = contents_entry(contents, i);
        g_autofree char *name = key_join(record->base, entry->key);
        TspTensor place = {.name = name,
                           .op = op,
                           .direction = record->kind == RECORD_INPUT ? TSP_INPUT : TSP_OUTPUT,
                           .slot = (int32_t)i,
                           .memory_id = identify(entry)};
        if (entry_emit(host, entry, record->path, place) < 0)
            return -1;
    }
    return 0;
}

static gboolean
collect(Contents *contents, Pickle *pickle, GError **error)
{
    contents_allow_for(contents, pickle->blob);
    if (!record_has_envelope(pickle))
        return objects_collect(contents, pickle, pickle->root, NULL, "", error);
    return objects_collect(contents, pickle, py_get(pickle->root, "data"), NULL, "", error) &&
           objects_collect(contents, pickle, py_get(pickle->root, "metadata"), NULL, "metadata",
                           error);
}

static int
emit_tensors(const TspHost *host, const NodeRecord *record, const TspOp *op)
{
    if (record == NULL)
        return 0;
    g_autoptr(GError) error = NULL;
    g_autoptr(Contents) contents = contents_new(host);
    g_autoptr(Pickle) pickle = record_read(record, &error);
    if (pickle == NULL || !collect(contents, pickle, &error)) {
        g_array_set_size(contents->entries, 0);
        contents_add_problem(contents, "", error->message, NULL);
    }
    int status = emit_entries(host, record, contents, op);
    if (pickle != NULL)
        blob_rest(pickle->blob);
    return status;
}

static int
begin_call(const TspHost *host, NodeCall *call)
{
    g_autoptr(GArray) attributes = g_array_new(FALSE, FALSE, sizeof(TspValue));
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    const NodeRecord *records[] = {call->input, call->output, call->timing}, *first = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++) {
        first = first ?: records[i];
        g_autoptr(Pickle) pickle = records[i] != NULL ? record_read(records[i], NULL) : NULL;
        if (pickle != NULL)
            record_add_attributes(records[i] == call->timing ? record_field(pickle, "metadata")
                                                             : py_get(pickle->root, "metadata"),
                                  attributes, texts);
    }
    g_assert(first != NULL);

    g_autofree char *name = key_join(first != call->timing ? first->workflow : "", first->node);
    TspOp op = {.name = name,
                .type = first->node,
                .attributes = TSP_MAP(NULL, (TspValue *)(void *)attributes->data, attributes->len)};
    if (call->timing != NULL) {
        op.host_begin = call->begin;
        op.host_end = call->end;
    } else if (call->input != NULL && call->output != NULL) {
        host->notice(host, "where a node has no timing record, its time is that between its files");
        op.host_begin = call->input->time;
        op.host_end = call->output->time;
    }
    if (call->input != NULL && call->output == NULL)
        host->notice(host, "%s has no output: the node may have failed", call->input->path);
    call->op = host->op_begin(host, &op);
    return call->op != NULL ? emit_tensors(host, call->input, call->op) : -1;
}

static int
emit_memory(const TspHost *host, const NodeRecord *record)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Pickle) pickle = record_read(record, &error);
    if (pickle == NULL)
        return file_report(host, "unreadable", record->path, error->message);
    const PyObject *allocated = record_field(pickle, "gpu_memory_allocated");
    const PyObject *reserved = record_field(pickle, "gpu_memory_reserved");
    if (allocated->type != PY_INT || reserved->type != PY_INT || allocated->integer < 0 ||
        reserved->integer < 0)
        return file_report(host, "unreadable", record->path,
                           "the memory record has no byte counts");
    TspMemory sample = {.device = "gpu",
                        .kind = "global",
                        .time = record->time,
                        .allocated = (uint64_t)allocated->integer,
                        .reserved = (uint64_t)reserved->integer};
    return host->emit(host, &(TspEvent){.type = TSP_EVENT_MEMORY, .memory = &sample});
}

static int
list_folder(const TspHost *host, Ninodes *ninodes, const char *folder)
{
    ninodes->records = records_list(folder);
    if (ninodes->records == NULL)
        return host->fail(host, "not a folder of rocm-ninodes captures");
    const GPtrArray *strays = ninodes->records->strays;
    if (strays->len > 0)
        host->notice(host, "%s: skipped %s that no capture is named like, such as %s", folder,
                     format_count(strays->len, "file").text, (char *)strays->pdata[0]);
    for (guint i = 0; i < strays->len; i++) {
        g_autofree char *path = g_build_filename(folder, strays->pdata[i], NULL);
        if (table_probe_has_floats(path) &&
            file_report(host, "unreadable", path,
                        "this table is no part of the capture; check it alone, and move it out") <
                0)
            return -1;
    }
    ninodes->timeline = timeline_new(host, ninodes->records);
    return ninodes->timeline != NULL ? 0 : -1;
}

static int
ninodes_next(const TspHost *host, void *state, const TspRequest *request)
{
    Ninodes *ninodes = state;
    if (ninodes->records == NULL && list_folder(host, ninodes, request->path) < 0)
        return -1;
    if (ninodes->next == ninodes->timeline->events->len)
        return 0;

    const TimelineEvent *event =
        &g_array_index(ninodes->timeline->events, TimelineEvent, ninodes->next++);
    NodeCall *call = event->call;
    int status = event->kind == TIMELINE_MEMORY  ? emit_memory(host, event->memory)
                 : event->kind == TIMELINE_BEGIN ? begin_call(host, call)
                                                : emit_tensors(host, call->output, call->op)
                                                      ?: host->op_end(host, call->op);
    return status < 0 ? -1 : 1;
}

static void
ninodes_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Ninodes *ninodes = state;
    g_clear_pointer(&ninodes->timeline, timeline_free);
    g_clear_pointer(&ninodes->records, records_free);
}

TSP_SOURCE(.name = "ninodes", .summary = "reads rocm-ninodes capture folders",
           .options = file_source_options, .state_size = sizeof(Ninodes), .close = ninodes_close,
           .probe = ninodes_probe, .next = ninodes_next);
