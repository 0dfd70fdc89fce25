/* The MessagePack note of an AMD code object, version 3 and later. */
#pragma once

#include "lib/kernels/signature.h"

/* 0 or NULL for what the note does not say. */
typedef struct {
    uint64_t most_threads, static_shared_bytes;
    char *target;
} KernelMetadata;

/* Adds what it says of `symbol`. To a signature that is known, it adds only names. */
void metadata_read(const char *data, size_t size, const char *symbol, Signature *signature,
                   KernelMetadata *metadata);
