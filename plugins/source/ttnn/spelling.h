/* How TT-NN prints shapes, types and memory configurations. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

enum {
    MOST_CORE_RANGES = 256
};

/* "Shape([1, 30[32]])" or "torch.Size([64])", without the padding. FALSE for other text. */
gboolean spelling_shape(const char *text, int32_t *ndim, int64_t *shape);
/* "DataType.BFLOAT16", "BFLOAT16" or "torch.bfloat16". Block floats are TSP_OPAQUE. */
TspDtype spelling_dtype(const char *text);

typedef struct {
    char layout[32], orientation[32];
    TspValue spec[4], shape[2], ranges[MOST_CORE_RANGES], corners[MOST_CORE_RANGES][4];
} MemoryConfig;

/* Appends `memory_layout` and `shard_spec`, where the text has them. They point into `config`. */
void spelling_memory_config(const char *text, MemoryConfig *config, GArray *attributes);
/* The attribute `bytes` of a tensor of block floats; none for any other type. */
TspValue spelling_block_bytes(const char *dtype, const TspView *view);
