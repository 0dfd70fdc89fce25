#include "plugins/source/ttnn/tensors.h"

#include "lib/files/file-source.h"
#include "lib/files/torch-file.h"
#include "lib/ttnn/links.h"
#include "plugins/source/ttnn/spelling.h"

#include <inttypes.h>

enum {
    /* A weight may have thousands of consumers, and each of them would repeat the list. */
    MOST_LINKS_LISTED = 64
};

#define UNBUFFERED_IDS ((uint64_t)1 << 63)

typedef struct {
    int64_t id;
    uint64_t memory_id;
    gboolean is_judged;
    guint counts[2];   /* Of its producers and its consumers. */
    int64_t *links[2]; /* The first of them. */
} SeenTensor;

struct Tensors {
    Report *report;
    Buffers *buffers;
    Verdicts *verdicts;
    Rows *rows, *uses[2], *pages;
    gboolean has_chunks;
    Links links;
    GHashTable *known;
    char *folder; /* Of the values; NULL with none. */
    GArray *attributes;
    MemoryConfig config;
};

static void
seen_tensor_free(void *data)
{
    SeenTensor *known = data;
    g_free(known->links[0]);
    g_free(known->links[1]);
    g_free(known);
}

Tensors *
tensors_new(Report *report, Buffers *buffers, Verdicts *verdicts)
{
    Tensors *tensors = g_new0(Tensors, 1);
    tensors->report = report;
    tensors->buffers = buffers;
    tensors->verdicts = verdicts;
    tensors->rows = rows_new(report, TABLE_TENSORS, NULL);
    tensors->uses[TSP_INPUT] = rows_new(report, TABLE_INPUTS, NULL);
    tensors->uses[TSP_OUTPUT] = rows_new(report, TABLE_OUTPUTS, NULL);
    tensors->has_chunks = report_has(report, TABLE_CHUNKS);
    tensors->pages = rows_new(report, tensors->has_chunks ? TABLE_CHUNKS : TABLE_PAGES, NULL);
    links_init(&tensors->links, report);
    tensors->known = g_hash_table_new_full(g_int64_hash, g_int64_equal, seen_tensor_free, NULL);
    tensors->attributes = g_array_new(FALSE, FALSE, sizeof(TspValue));

    /* The files' names have no rank, so they can be trusted for one rank only. */
    g_autofree char *above = g_path_get_dirname(report->path);
    tensors->folder = g_build_filename(above, "tensors", NULL);
    if (report->rank != 0 || !g_file_test(tensors->folder, G_FILE_TEST_IS_DIR))
        g_clear_pointer(&tensors->folder, g_free);
    return tensors;
}

void
tensors_free(Tensors *tensors)
{
    rows_free(tensors->rows);
    rows_free(tensors->uses[TSP_INPUT]);
    rows_free(tensors->uses[TSP_OUTPUT]);
    rows_free(tensors->pages);
    links_clear(&tensors->links);
    g_hash_table_unref(tensors->known);
    g_array_unref(tensors->attributes);
    g_free(tensors->folder);
    g_free(tensors);
}

/* Of the current row. FALSE on the host. A tensor on a mesh may name its devices only elsewhere. */
static gboolean
find_place(Tensors *tensors, BufferPlace *place)
{
    const Rows *row = tensors->rows;
    Rows *placements = tensors->links.placements;
    *place = (BufferPlace){rows_integer(row, TENSOR_DEVICE), rows_integer(row, TENSOR_ADDRESS),
                           buffers_type_in(row, TENSOR_BUFFER_TYPE)};
    if (!rows_is_null(row, TENSOR_DEVICE) && !rows_is_null(row, TENSOR_ADDRESS))
        return TRUE;
    if (!rows_find(placements, rows_integer(row, COLUMN_ID)))
        return !rows_is_null(row, TENSOR_ADDRESS);
    place->device = rows_integer(placements, PLACE_DEVICE);
    place->address = rows_integer(placements, PLACE_ADDRESS);
    return !rows_is_null(placements, PLACE_ADDRESS);
}

/* The tensor of the current row, which lies in `buffer` unless that is 0. */
static SeenTensor *
find_or_add_tensor(Tensors *tensors, uint64_t buffer)
{
    int64_t id = rows_integer(tensors->rows, COLUMN_ID);
    SeenTensor *known = g_hash_table_lookup(tensors->known, &id);
    if (known != NULL) {
        known->memory_id = buffer != 0 ? buffer : known->memory_id;
        return known;
    }
    uint64_t own =
        UNBUFFERED_IDS | (uint64_t)tensors->report->rank << 48 | g_hash_table_size(tensors->known);
    known = g_memdup2(&(SeenTensor){id, buffer ?: own}, sizeof *known);
    Rows *sides[] = {tensors->links.producers, tensors->links.consumers};
    for (int side = 0; side < 2; side++) {
        const GArray *ids = links_operations(&tensors->links, sides[side], id);
        known->counts[side] = ids->len;
        known->links[side] = g_memdup2(ids->data, MIN(ids->len, MOST_LINKS_LISTED) * sizeof id);
    }
    g_hash_table_add(tensors->known, known);
    return known;
}

static gboolean
find_used(Tensors *tensors, const Rows *use)
{
    gboolean found =
        !rows_is_null(use, USE_TENSOR) && rows_find(tensors->rows, rows_integer(use, USE_TENSOR));
    if (!found)
        links_warn_of_unknown(tensors->report, use);
    return found;
}

void
tensors_claim_outputs(Tensors *tensors, int64_t operation)
{
    Rows *uses = tensors->uses[TSP_OUTPUT];
    for (rows_seek(uses, operation); rows_next(uses);) {
        BufferPlace place;
        if (!find_used(tensors, uses) || !find_place(tensors, &place))
            continue;
        int64_t id = rows_integer(uses, USE_TENSOR);
        find_or_add_tensor(tensors,
                           buffers_claim_output(tensors->buffers, place,
                                                !g_hash_table_contains(tensors->known, &id)));
    }
}

static void
add(Tensors *tensors, TspValue attribute)
{
    if (attribute.type != TSP_VALUE_NONE)
        g_array_append_val(tensors->attributes, attribute);
}

static void
add_pages(Tensors *tensors, int64_t operation, BufferPlace place)
{
    Rows *pages = tensors->pages;
    g_autoptr(GHashTable) banks = g_hash_table_new(NULL, NULL);
    uint64_t count = 0;
    int64_t size = 0;
    for (rows_seek(pages, operation); rows_next(pages);) {
        if (rows_integer(pages, PLACE_ADDRESS) != place.address ||
            rows_integer(pages, PLACE_DEVICE) != place.device)
            continue;
        count += tensors->has_chunks ? (uint64_t)rows_integer(pages, CHUNK_PAGES) : 1;
        size = rows_integer(pages, PAGE_SIZE_BYTES);
        g_hash_table_add(banks, GSIZE_TO_POINTER(rows_integer(pages, PAGE_BANK)));
    }
    if (count == 0)
        return;
    add(tensors, (TspValue)TSP_INT("pages", count));
    add(tensors, (TspValue)TSP_INT("page_size", size));
    add(tensors, (TspValue)TSP_INT("banks", g_hash_table_size(banks)));
}

static void
add_links(Tensors *tensors, const SeenTensor *known, TspValue items[2][MOST_LINKS_LISTED])
{
    for (int side = 0; side < 2; side++) {
        guint listed = MIN(known->counts[side], MOST_LINKS_LISTED);
        for (guint i = 0; i < listed; i++)
            items[side][i] = (TspValue)TSP_INT(NULL, known->links[side][i]);
        add(tensors,
            (TspValue)TSP_LIST(side == 0 ? "producers" : "consumers", items[side], listed));
    }
    if (known->counts[1] > MOST_LINKS_LISTED)
        add(tensors, (TspValue)TSP_INT("consumer_count", known->counts[1]));
}

static int
emit_with_values(const Tensors *tensors, int64_t id, const TspTensor *tensor)
{
    const TspHost *host = tensors->report->host;
    const char *folder = tensors->folder;
    g_autofree char *path = folder ? g_strdup_printf("%s/%" PRId64 ".pt", folder, id) : NULL;
    g_autofree char *own = folder ? g_strdup_printf("%s/%" PRId64 ".bin", folder, id) : NULL;
    if (path == NULL || !g_file_test(path, G_FILE_TEST_EXISTS)) {
        gboolean is_unread = own != NULL && g_file_test(own, G_FILE_TEST_EXISTS);
        if (is_unread)
            host->notice(host, "%s: the .bin files, in TT-NN's own format, are not read", folder);
        if (is_unread && (host->wanted(host) & TSP_WANT_FINDINGS) &&
            file_report_tensor(host, own,
                               "TT-NN's own format is not read; save it with "
                               "torch.save(), or --ignore it",
                               tensor) < 0)
            return -1;
        return host->emit(host, &(TspEvent){TSP_EVENT_TENSOR, .tensor = tensor});
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(Contents) contents = contents_new(host);
    if (contents_read_file(contents, path, torch_file_read, &error) &&
        contents->entries->len == 1) {
        Entry entry = *contents_entry(contents, 0);
        entry.device = (char *)tensor->device;
        return entry_emit(host, &entry, path, *tensor);
    }
    return file_report_tensor(
               host, path, error != NULL ? error->message : "it does not hold exactly one tensor",
               tensor)
               ?: host->emit(host, &(TspEvent){TSP_EVENT_TENSOR, .tensor = tensor});
}

/* The current row's, with the op, direction and slot of `tensor`. `operation` may be NULL. */
static int
emit_tensor(Tensors *tensors, const int64_t *operation, TspTensor tensor)
{
    const Rows *row = tensors->rows;
    BufferPlace place;
    gboolean is_placed = find_place(tensors, &place), is_input = tensor.direction == TSP_INPUT;
    SeenTensor *known = find_or_add_tensor(
        tensors, is_placed && is_input ? buffers_claim_input(tensors->buffers, place) : 0);
    g_autofree char *name = g_strdup_printf("tensor_%" PRId64, known->id);
    Word device = is_placed ? buffers_device_name(place.device) : (Word){"host"};
    tensor.name = name;
    tensor.device = device.text;
    tensor.memory_id = known->memory_id;
    tensor.view_id = (uint64_t)known->id;

    int64_t shape[TSP_MAX_DIMS];
    const char *dtype = rows_text(row, TENSOR_DTYPE) ?: "unknown";
    tensor.view = (TspView){.dtype = spelling_dtype(dtype), .shape = shape};
    if (!spelling_shape(rows_text(row, TENSOR_SHAPE), &tensor.view.ndim, shape)) {
        report_warn(tensors->report, "the shape of tensor %" PRId64 " cannot be read: %.80s",
                    known->id, rows_text(row, TENSOR_SHAPE) ?: "NULL");
        tensor.view = (TspView){0};
    }
    tensor.original_dtype = tensor.view.dtype == TSP_OPAQUE ? ttnn_without_prefix(dtype) : NULL;

    TspValue links[2][MOST_LINKS_LISTED];
    g_array_set_size(tensors->attributes, 0);
    add(tensors, rows_cell(row, COLUMN_ID));
    add(tensors, rows_cell(row, TENSOR_LAYOUT));
    add(tensors, rows_cell(row, TENSOR_CONFIG));
    add(tensors, spelling_block_bytes(dtype, &tensor.view));
    spelling_memory_config(rows_text(row, TENSOR_CONFIG) ?: "", &tensors->config,
                           tensors->attributes);
    add_links(tensors, known, links);
    if (is_placed) {
        add(tensors, (TspValue)TSP_INT("address", place.address));
        add(tensors, (TspValue)TSP_TEXT("buffer_type", ttnn_buffer_kind(place.type)));
    }
    if (is_placed && !is_input && operation != NULL && place.type != BUFFER_DRAM)
        add_pages(tensors, *operation, place);
    tensor.attributes = (TspValue)TSP_MAP(NULL, (TspValue *)(void *)tensors->attributes->data,
                                          tensors->attributes->len);

    if (emit_with_values(tensors, known->id, &tensor) < 0)
        return -1;
    if (known->is_judged || (is_input && known->counts[0] > 0))
        return 0;
    known->is_judged = TRUE;
    return verdicts_on_tensor(tensors->verdicts, known->id, tensor.op, name);
}

int
tensors_emit(Tensors *tensors, int64_t operation, const TspOp *op, TspDirection direction)
{
    Rows *uses = tensors->uses[direction];
    for (rows_seek(uses, operation); rows_next(uses);) {
        int64_t slot = rows_integer(uses, USE_INDEX);
        TspTensor tensor = {
            .op = op, .direction = direction, .slot = (int32_t)CLAMP(slot, 0, G_MAXINT32)};
        if (find_used(tensors, uses) && emit_tensor(tensors, &operation, tensor) < 0)
            return -1;
    }
    return 0;
}

int
tensors_emit_rest(Tensors *tensors)
{
    const TspHost *host = tensors->report->host;
    g_autoptr(Rows) all = rows_new(tensors->report, TABLE_TENSORS, NULL);
    TspOp *op = NULL;
    for (int32_t slot = 0; rows_next(all);) {
        int64_t id = rows_integer(all, COLUMN_ID);
        const SeenTensor *known = g_hash_table_lookup(tensors->known, &id);
        if ((known != NULL && known->is_judged) || !rows_find(tensors->rows, id))
            continue;
        op = op
                 ?: host->op_begin(host, &(TspOp){.name = "unattached",
                                                  .rank = tensors->report->rank,
                                                  .flags = TSP_OP_AMONG_UNSEEN});
        if (op == NULL || emit_tensor(tensors, NULL, (TspTensor){.op = op, .slot = slot++}) < 0)
            return -1;
    }
    return op != NULL ? host->op_end(host, op) : 0;
}
