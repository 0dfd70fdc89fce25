/* The storages behind PyTorch's tensors, and the stream that torch.save() wrote before zip. */
#pragma once

#include "lib/files/pickle.h"

typedef struct {
    Blob *bytes;
    const char *original_dtype; /* PyTorch's, such as "float32". */
    uint32_t element_size;
    const char *device;
    gboolean swapped;
} TorchStorage;

/* Where a file keeps the bytes of its storages. `find` lends them, by key. */
typedef struct {
    Blob *(*find)(void *context, const char *key, GError **error);
    void *context;
    gboolean swapped;
} StorageIndex;

/* From a PY_PERSISTENT. The caller owns `bytes`; the texts are borrowed from the pickle. */
gboolean storage_resolve(const PyObject *persistent, const StorageIndex *storage_index,
                         TorchStorage *storage, GError **error);

typedef struct {
    Pickle *pickle;
    StorageIndex storage_index; /* It lacks the storages that were cut off. */
    uint64_t end;
} LegacyStream;

gboolean legacy_starts_at(Blob *blob, uint64_t offset);
LegacyStream *legacy_read(Blob *blob, uint64_t offset, GError **error);
void legacy_free(LegacyStream *legacy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LegacyStream, legacy_free)
