/* The storages behind PyTorch's tensors, and the stream that torch.save() wrote before zip. */
#pragma once

#include "lib/files/pickle.h"

typedef struct {
    Blob *bytes;
    const char *original_dtype; /* PyTorch's, such as "float32". */
    uint32_t element_size;
    const char *device;
    gboolean swapped;
} Storage;

/* Where a file keeps the bytes of its storages. `find` lends them, by key. */
typedef struct {
    Blob *(*find)(void *context, const char *key, GError **error);
    void *context;
    gboolean swapped;
} Shelf;

/* From a PY_PERSISTENT. The caller owns `bytes`; the texts are borrowed from the pickle. */
gboolean storage_resolve(const PyObject *persistent, const Shelf *shelf, Storage *storage,
                         GError **error);

typedef struct {
    Pickle *pickle;
    Shelf shelf; /* It lacks the storages that were cut off. */
    uint64_t end;
} Legacy;

gboolean legacy_starts_at(Blob *blob, uint64_t offset);
Legacy *legacy_read(Blob *blob, uint64_t offset, GError **error);
void legacy_free(Legacy *legacy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Legacy, legacy_free)
