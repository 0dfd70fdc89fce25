/* A tensor's memory, between guard bands and then unmapped space. */
#pragma once

#include <tenspect/host.h>

typedef struct {
    char *start; /* Of the leading guard band. */
    uint64_t guard;
    uint64_t size; /* With both bands. */
} Buffer;

/* NULL after fail(). */
Buffer *buffer_new(const TspHost *host, uint64_t bytes, uint64_t guard);
void buffer_free(Buffer *buffer);
