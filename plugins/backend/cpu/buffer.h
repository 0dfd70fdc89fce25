/* A tensor's memory, between guard bands and then unmapped space. */
#pragma once

#include <tenspect/host.h>

typedef struct {
    char *start; /* Of the leading guard band. */
    uint64_t guard;
    uint64_t size; /* With both bands. */
} GuardedBuffer;

/* NULL after fail(). */
GuardedBuffer *buffer_new(const TspHost *host, uint64_t bytes, uint64_t guard);
void buffer_free(GuardedBuffer *buffer);

static inline char *
buffer_values(const GuardedBuffer *buffer)
{
    return buffer->start + buffer->guard;
}

/* Whether the address is in the tensor, in its bands or in the unmapped space around them. */
int buffer_surrounds(const GuardedBuffer *buffer, const void *address);

/* For each argument but the `local` ones, where its value is. One g_free() frees it. */
void **buffer_list_arguments(const TspArg *const *args, size_t count);
