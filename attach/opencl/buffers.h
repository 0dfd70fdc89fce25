/* Buffers, sub-buffers, images and SVM: their allocations and releases. */
#pragma once

#include "attach/opencl/layer.h"
#include "attach/opencl/uninitialized.h"

#define BUFFER_GLOBAL "global"
#define BUFFER_IMAGE "image"
#define BUFFER_SVM "svm"
#define BUFFER_USM "usm" /* Intel's unified shared memory. */

typedef struct {
    TspDtype dtype;
    size_t region[3];
} Pixels;

typedef struct MemObject MemObject;
struct MemObject {
    void *handle; /* A cl_mem, or the address of SVM or USM. */
    cl_mem_flags flags;
    const char *kind; /* BUFFER_* */
    const char *device;
    MemObject *parent;     /* Of a sub-buffer. */
    uint64_t number;       /* Of the allocation, from 1. */
    uint64_t offset, size; /* Within that. */
    guint users;           /* The program's references and its sub-buffers. */
    UninitMap uninit;      /* Of an allocation. Only report callbacks use it. */
    gint is_written;       /* None of that is left. */
    GArray *uses;          /* As what the latest kernels took its parts, where that tells. */
    UninitMap stale;       /* What no transfer has written since. */
    gint is_untracked;     /* Transfers that we do not follow may write it, and read it. */
    ByteRange ambiguous;   /* Uninitialized values here may be a kernel's result after all, as
                              `ambiguity` tells the user. */
    char *ambiguity;
    Pixels pixels; /* Of an image, as an argument. */
};

void buffers_hook(cl_icd_dispatch *hooks);
/* A new reference, or NULL for a handle that is no plain buffer of ours. */
MemObject *buffer_find(cl_mem handle);
/* The flags are those of SVM. */
void buffer_add_usm(void *address, cl_context context, cl_svm_mem_flags flags, size_t size);
void buffer_release(void *handle);
MemObject *buffer_find_kind(const void *handle, const char *kind);
/* The allocation of SVM or USM that has this address. */
MemObject *buffer_find_around(const void *address);
gboolean buffer_is_known(const void *handle);
void buffer_unref(MemObject *buffer);
void buffer_stop_tracking(cl_mem handle);
void buffer_add_ambiguity(MemObject *root, ByteRange span, const char *text);
/* A kernel gets it. A pool hands out a buffer again, and old integers may then look like NaN. */
void buffer_note_use(MemObject *buffer, const Snapshot *contents, gboolean may_change);

static inline MemObject *
buffer_root(MemObject *buffer)
{
    return buffer->parent ?: buffer;
}

static inline gboolean
buffer_is_image(const MemObject *buffer)
{
    return g_str_equal(buffer->kind, BUFFER_IMAGE);
}

static inline gboolean
buffer_has_address(const MemObject *buffer)
{
    return g_str_equal(buffer->kind, BUFFER_SVM) || g_str_equal(buffer->kind, BUFFER_USM);
}
