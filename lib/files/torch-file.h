/* The tensors in what torch.save() writes. */
#pragma once

#include "lib/files/contents.h"

/* Whether it is a zip archive or a legacy stream of PyTorch's. */
gboolean torch_file_recognize(Blob *file);
/* A ContentsReader. */
gboolean torch_file_read(Contents *contents, Blob *file, const char *prefix, GError **error);
