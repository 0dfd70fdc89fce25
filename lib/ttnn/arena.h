/* The devices and live buffers of a source, laid out as the visualizer can draw them. */
#pragma once

#include "lib/ttnn/draft.h"

typedef struct {
    int64_t device, address, bytes, rank;
    int type;
} PlacedBuffer;

typedef struct Arena Arena;

Arena *arena_new(ReportDraft *draft);
void arena_free(Arena *arena);

void arena_see_device(Arena *arena, const TspDevice *device);
void arena_see_memory(Arena *arena, const TspMemory *memory);
/* NULL unless its memory has been allocated, and not released. */
const PlacedBuffer *arena_find(const Arena *arena, const TspTensor *tensor);

/* Writes the buffers of a rank that are alive now. */
void arena_write_buffers(Arena *arena, int64_t operation, int64_t rank);
void arena_write_devices(Arena *arena);
