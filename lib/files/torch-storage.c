#include "lib/files/torch-storage.h"

#include "lib/numerics/dtype.h"

/* The pickle of a 10-byte integer starts the stream. */
#define LEGACY_NUMBER "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

/* The items of a storage's persistent id. */
enum {
    ID_TAG,
    ID_CLASS,
    ID_KEY,
    ID_DEVICE,
    ID_COUNT,
    ID_VIEW /* Before PyTorch 0.4: a key, an offset and a count within the storage. */
};

/* The pickles of a legacy stream. The storages follow, each after its count of elements. */
enum {
    STREAM_NUMBER,
    STREAM_VERSION,
    STREAM_SYSTEM,
    STREAM_OBJECT,
    STREAM_KEYS
};

typedef struct {
    const char *name, *original_dtype;
    uint32_t size;
} StorageClass;

/* Those that the table of dtypes lacks. */
static const StorageClass other_classes[] = {
    {"UntypedStorage", "uint8", 1},     {"_UntypedStorage", "uint8", 1},
    {"QInt8Storage", "qint8", 1},       {"QUInt8Storage", "quint8", 1},
    {"QInt32Storage", "qint32", 4},     {"QUInt4x2Storage", "quint4x2", 1},
    {"QUInt2x4Storage", "quint2x4", 1},
};

/* The size is 0 for a class that is unknown. */
static StorageClass
class_of(const PyObject *id)
{
    const char *dot = strrchr(py_item(id, ID_CLASS)->text, '.');
    const char *name =
        dot != NULL && g_str_equal(py_item(id, ID_TAG)->text, "storage") ? dot + 1 : "";
    for (size_t i = 0; i < G_N_ELEMENTS(other_classes); i++) {
        if (g_str_equal(name, other_classes[i].name))
            return other_classes[i];
    }
    TspDtype dtype = dtype_by_spelling(SPELLING_TORCH_STORAGE, name);
    return (StorageClass){name, dtype_spelling(dtype, SPELLING_PYTHON), dtype_info(dtype)->size};
}

/* G_MAXUINT64 for what is no count, or too large a one. */
static uint64_t
bytes_of(const PyObject *count, uint32_t size)
{
    gboolean fits =
        count->type == PY_INT && count->integer >= 0 && count->integer < G_MAXINT64 / 16;
    return fits ? (uint64_t)count->integer * size : G_MAXUINT64;
}

gboolean
storage_resolve(const PyObject *persistent, const StorageIndex *storage_index,
                TorchStorage *storage, GError **error)
{
    const PyObject *id = py_item(persistent, 0), *view = py_item(id, ID_VIEW);
    StorageClass class = class_of(id);
    if (class.size == 0)
        return refuse(error, "its storage is of an unknown kind, '%s'",
                      py_item(id, ID_CLASS)->text);
    if (storage_index == NULL)
        return refuse(error, "its values are not in this pickle; open the whole PyTorch file");
    Blob *bytes = storage_index->find(storage_index->context, py_item(id, ID_KEY)->text, error);
    if (bytes == NULL)
        return FALSE;

    gboolean is_view = view->type == PY_TUPLE;
    *storage = (TorchStorage){
        blob_part(bytes, is_view ? bytes_of(py_item(view, 1), class.size) : 0,
                  bytes_of(is_view ? py_item(view, 2) : py_item(id, ID_COUNT), class.size)),
        class.original_dtype, class.size, py_item(id, ID_DEVICE)->text, storage_index->swapped};
    return storage->bytes != NULL ||
           refuse(error, "its storage claims more than the %" G_GUINT64_FORMAT " bytes that it has",
                  blob_size(bytes));
}

gboolean
legacy_starts_at(Blob *blob, uint64_t offset)
{
    enum {
        PROTOCOL_BYTES = 2,
        FRAME_BYTES = 9
    };
    offset += PROTOCOL_BYTES;
    offset += blob_has_at(blob, offset, "\x95", 1) ? FRAME_BYTES : 0;
    return blob_has_at(blob, offset, LEGACY_NUMBER, sizeof LEGACY_NUMBER - 1);
}

static Blob *
find_in_stream(void *storages, const char *key, GError **error)
{
    Blob *bytes = g_hash_table_lookup(storages, key);
    if (bytes == NULL)
        (void)refuse_truncated(error, "the file ends before its values do");
    return bytes;
}

static gboolean
read_storages(LegacyStream *legacy, const PyObject *keys, GError **error)
{
    Blob *blob = legacy->pickle->blob;
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < legacy->pickle->persistent->len; i++) {
        PyObject *id = py_item(legacy->pickle->persistent->pdata[i], 0);
        if (class_of(id).size > 0)
            g_hash_table_insert(ids, (char *)py_item(id, ID_KEY)->text, id);
    }

    for (size_t i = 0; i < keys->count; i++) {
        const char *key = keys->items[i]->text;
        const PyObject *id = g_hash_table_lookup(ids, key);
        if (id == NULL)
            return refuse(error, "the storage '%s' is of an unknown kind", key);
        unsigned char count[8];
        uint32_t size = class_of(id).size;
        uint64_t bytes = bytes_of(py_item(id, ID_COUNT), size);
        Blob *part = blob_read(blob, legacy->end, sizeof count, count) == 0
                         ? blob_part(blob, legacy->end + sizeof count, bytes)
                         : NULL;
        if (part == NULL) {
            legacy->end = blob_size(blob);
            break;
        }
        g_hash_table_insert(legacy->storage_index.context, g_strdup(key), part);
        if (little_endian(count, sizeof count) != bytes / size)
            return refuse(error, "the two sizes of the storage '%s' disagree", key);
        legacy->end += sizeof count + bytes;
    }
    return TRUE;
}

LegacyStream *
legacy_read(Blob *blob, uint64_t offset, GError **error)
{
    if (!legacy_starts_at(blob, offset)) {
        (void)refuse(error, "it does not start as PyTorch's files do");
        return NULL;
    }
    g_autoptr(LegacyStream) legacy = g_new(LegacyStream, 1);
    GHashTable *storages =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)blob_unref);
    *legacy =
        (LegacyStream){NULL, {find_in_stream, storages, G_BYTE_ORDER != G_LITTLE_ENDIAN}, offset};

    for (int part = STREAM_NUMBER; part <= STREAM_KEYS; part++) {
        g_autoptr(Pickle) pickle = pickle_read(blob, legacy->end, error);
        if (pickle == NULL)
            return NULL;
        legacy->end = pickle->end;
        if (part == STREAM_OBJECT)
            legacy->pickle = g_steal_pointer(&pickle);
        else if (part == STREAM_KEYS && !read_storages(legacy, pickle->root, error))
            return NULL;
    }
    return g_steal_pointer(&legacy);
}

void
legacy_free(LegacyStream *legacy)
{
    g_clear_pointer(&legacy->pickle, pickle_free);
    g_hash_table_unref(legacy->storage_index.context);
    g_free(legacy);
}
