/* The tensors of an open op, held in case a fault turns up before it ends. */
#pragma once

#include "plugins/analysis/store/segments.h"

typedef struct {
    uint64_t log, offset; /* Of its record. */
    uint64_t size;
    uint64_t copy_at;          /* In the arena, unless one of the next two is set. */
    const TspTensor *tensor;   /* Not a copy. */
    const TspTensor *original; /* With the summary from before the op, where it may change. */
} HeldTensor;

/* Meant to be used again, so that its memory is. Start from a zeroed one. */
typedef struct {
    GArray *tensors;
    char *arena;
    uint64_t used, capacity;
} HeldTensors;

/* A program's memory of an unknown type, which cannot be judged but can be replayed. */
gboolean is_live_bytes(const TspTensor *tensor);
/* The bytes of a tensor as they are stored, and where they lie in one piece if they do. */
Content content_of(const TspHost *host, const TspTensor *tensor);

/* Inputs are copied while their sum stays within `copy_limit`. */
void held_add(HeldTensors *held, const TspHost *host, const TspTensor *tensor, uint64_t log,
              uint64_t offset, uint64_t copy_limit);
/* FALSE if the values have changed or gone since. */
gboolean held_recover(const HeldTensors *held, const TspHost *host, const HeldTensor *tensor,
                      Content *content);
void held_reset(HeldTensors *held, const TspHost *host);
void held_clear(HeldTensors *held, const TspHost *host);
