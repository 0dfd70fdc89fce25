#include "lib/ttnn/identities.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"
#include "lib/numerics/dtype.h"

enum {
    MOST_VIEWS = 4096
};

typedef struct {
    int64_t id;
    uint64_t producer; /* An op's id, or 0. */
} KnownTensor;

typedef struct {
    uint64_t version;
    GHashTable *views; /* KnownTensor, by a description of the view. */
    int64_t result;    /* The latest output, or 0. */
} MemoryViews;

struct Identities {
    ReportDraft *draft;
    const Arena *arena;
    GHashTable *memories;
    int64_t count;
};

static void
memory_free(void *memory)
{
    g_hash_table_unref(((MemoryViews *)memory)->views);
    g_free(memory);
}

Identities *
identities_new(ReportDraft *draft, const Arena *arena)
{
    Identities identities = {draft, arena, g_hash_table_new_full(NULL, NULL, NULL, memory_free)};
    return g_memdup2(&identities, sizeof identities);
}

void
identities_free(Identities *identities)
{
    g_hash_table_unref(identities->memories);
    g_free(identities);
}

void
identities_forget(Identities *identities, uint64_t memory_id)
{
    g_hash_table_remove(identities->memories, GSIZE_TO_POINTER(memory_id));
}

static char *
spell_dtype(const TspHost *host, const TspTensor *tensor)
{
    const char *full = tensor->original_dtype != NULL ? ttnn_without_prefix(tensor->original_dtype)
        : dtype_spelling(tensor->view.dtype, SPELLING_PYTHON) ?: tensor_dtype_name(host, tensor);
    g_autofree char *capitals = g_ascii_strup(full, -1);
    return g_strconcat("DataType.", capitals, NULL);
}

static char *
spell_memory_config(const TspTensor *tensor, const PlacedBuffer *buffer)
{
    const char *own = tsp_value_get(&tensor->attributes, "memory_config")->text;
    if (own != NULL || buffer == NULL)
        return g_strdup(own);
    g_autofree char *type = g_ascii_strup(ttnn_buffer_kind(buffer->type), -1);
    return g_strdup_printf("MemoryConfig(memory_layout=TensorMemoryLayout::INTERLEAVED,"
                           "buffer_type=BufferType::%s,shard_spec=std::nullopt)",
                           type);
}

static int64_t
write_tensor(Identities *identities, const TspTensor *tensor, const char *extents)
{
    ReportDraft *draft = identities->draft;
    const PlacedBuffer *buffer = arena_find(identities->arena, tensor);
    int64_t id = ++identities->count;
    g_autofree char *shape = g_strdup_printf("Shape(%s)", extents);
    g_autofree char *dtype = spell_dtype(draft->report->host, tensor);
    g_autofree char *config = spell_memory_config(tensor, buffer);
    g_autofree char *layout = g_strconcat(
        "Layout.",
        ttnn_without_prefix(tsp_value_get(&tensor->attributes, "layout")->text ?: "ROW_MAJOR"),
        NULL);
    TspValue device = TSP_NONE(NULL), address = TSP_NONE(NULL), type = TSP_NONE(NULL);
    if (buffer != NULL) {
        device = (TspValue)SQL_INT(buffer->device);
        address = (TspValue)SQL_INT(buffer->address);
        type = (TspValue)SQL_INT(buffer->type);
        DRAFT_RUN(draft, "INSERT INTO device_tensors VALUES (?, ?, ?)", SQL_INT(id), device,
                  address);
    }
    DRAFT_RUN(draft, "INSERT INTO tensors VALUES (?, ?, ?, ?, ?, ?, ?, ?)", SQL_INT(id),
              SQL_TEXT(shape), SQL_TEXT(dtype), SQL_TEXT(layout), SQL_TEXT(config), device, address,
              type);
    return id;
}

static MemoryViews *
memory_of(Identities *identities, const TspTensor *tensor)
{
    void *key = GSIZE_TO_POINTER(tensor->memory_id);
    MemoryViews *memory = g_hash_table_lookup(identities->memories, key);
    if (memory == NULL || memory->version != tensor->version ||
        g_hash_table_size(memory->views) == MOST_VIEWS) {
        memory = g_new(MemoryViews, 1);
        *memory = (MemoryViews){tensor->version,
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
        g_hash_table_insert(identities->memories, key, memory);
    }
    return memory;
}

int64_t
identities_assign(Identities *identities, const TspTensor *tensor, int64_t *base)
{
    *base = 0;
    g_autofree char *extents = format_index(tensor->view.shape, tensor->view.ndim);
    if (tensor->memory_id == 0)
        return write_tensor(identities, tensor, extents);
    MemoryViews *memory = memory_of(identities, tensor);
    g_autofree char *view = g_strdup_printf("%" G_GUINT64_FORMAT " %d %s", tensor->view_id,
                                            tensor->view.dtype, extents);
    const KnownTensor *known = g_hash_table_lookup(memory->views, view);
    gboolean is_input = tensor->direction == TSP_INPUT;
    if (known != NULL && (is_input || known->producer > tensor->op->id))
        return known->id;
    KnownTensor added = {write_tensor(identities, tensor, extents), is_input ? 0 : tensor->op->id};
    if (is_input)
        *base = memory->result;
    else
        memory->result = added.id;
    g_hash_table_insert(memory->views, g_steal_pointer(&view), g_memdup2(&added, sizeof added));
    return added.id;
}
