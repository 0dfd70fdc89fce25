/* Buffers, sub-buffers, images and SVM: their allocations and releases. */
#pragma once

#include "attach/opencl/junk.h"
#include "attach/opencl/layer.h"

typedef struct Buffer Buffer;
struct Buffer {
    cl_mem handle;
    cl_mem_flags flags;
    const char *kind; /* "global", "image" or "svm" */
    const char *device;
    Buffer *parent;        /* Of a sub-buffer. */
    uint64_t number;       /* Of the allocation, from 1. */
    uint64_t offset, size; /* Within that. */
    guint users;           /* The program's references and its sub-buffers. */
    Junk junk;             /* Of an allocation. Only reports touch it. */
    gint is_written;       /* None of that is left. */
    GArray *uses;          /* As what the latest kernels took its parts, where that tells. */
    Junk stale;            /* What no transfer has written since. */
};

void buffers_hook(cl_icd_dispatch *hooks);
/* A new reference, or NULL for a handle that is no plain buffer of ours. */
Buffer *buffer_find(cl_mem handle);
void buffer_unref(Buffer *buffer);
/* A kernel gets it. A pool hands out a buffer again, and old integers may then look like NaN. */
void buffer_note_use(Buffer *buffer, const Snapshot *contents, gboolean may_change);

static inline Buffer *
buffer_root(Buffer *buffer)
{
    return buffer->parent ?: buffer;
}
