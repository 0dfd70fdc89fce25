/* Finds the tensors among a pickle's objects, and names them by the keys that lead to them. */
#pragma once

#include "lib/files/contents.h"
#include "lib/files/torch-storage.h"

/* `object` is the pickle's root or a part of it. `storage_index` may be NULL. */
gboolean objects_collect(Contents *contents, Pickle *pickle, PyObject *object,
                         const StorageIndex *storage_index, const char *prefix, GError **error);

/* A ContentsReader for pickles and for PyTorch's legacy streams, one after another. */
gboolean pickles_read(Contents *contents, Blob *file, const char *prefix, GError **error);
