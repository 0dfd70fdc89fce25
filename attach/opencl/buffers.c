#include "attach/opencl/buffers.h"

#include "attach/opencl/commands.h"
#include "lib/numerics/numerics.h"

typedef struct {
    uint64_t start, end;
    TspDtype dtype;
} TypedRange;

static GHashTable *buffers; /* By handle, or by address for SVM and USM. */

static void
buffer_clear(void *data)
{
    MemObject *buffer = data;
    uninit_clear(&buffer->uninit);
    uninit_clear(&buffer->stale);
    g_free(buffer->ambiguity);
    g_clear_pointer(&buffer->uses, g_array_unref);
    g_clear_pointer(&buffer->parent, buffer_unref);
}

void
buffer_unref(MemObject *buffer)
{
    g_atomic_rc_box_release_full(buffer, buffer_clear);
}

MemObject *
buffer_find_kind(const void *handle, const char *kind)
{
    MemObject *buffer = layer_find(buffers, handle);
    if (buffer != NULL && !g_str_equal(buffer->kind, kind))
        g_clear_pointer(&buffer, buffer_unref);
    return buffer;
}

MemObject *
buffer_find(cl_mem handle)
{
    return buffer_find_kind(handle, BUFFER_GLOBAL);
}

static gboolean
has_address(G_GNUC_UNUSED void *handle, void *value, void *address)
{
    const MemObject *buffer = value;
    return (uintptr_t)address - (uintptr_t)buffer->handle < buffer->size &&
           buffer_has_address(buffer);
}

MemObject *
buffer_find_around(const void *address)
{
    MemObject *buffer =
        buffer_find_kind(address, BUFFER_SVM) ?: buffer_find_kind(address, BUFFER_USM);
    if (buffer != NULL)
        return buffer;
    layer_lock();
    buffer = g_hash_table_find(buffers, has_address, (void *)address);
    buffer = buffer != NULL ? g_atomic_rc_box_acquire(buffer) : NULL;
    layer_unlock();
    return buffer;
}

gboolean
buffer_is_known(const void *handle)
{
    layer_lock();
    gboolean is_known = g_hash_table_contains(buffers, handle);
    layer_unlock();
    return is_known;
}

void
buffer_stop_tracking(cl_mem handle)
{
    MemObject *buffer = buffer_find(handle);
    if (buffer != NULL)
        g_atomic_int_set(&buffer_root(buffer)->is_untracked, TRUE);
    g_clear_pointer(&buffer, buffer_unref);
}

void
buffer_add_ambiguity(MemObject *root, ByteRange span, const char *text)
{
    if (root->ambiguity != NULL)
        span =
            (ByteRange){MIN(span.start, root->ambiguous.start), MAX(span.end, root->ambiguous.end)};
    root->ambiguous = span;
    g_free(root->ambiguity);
    root->ambiguity = g_strdup(text);
}

/* What was left in a part by a use as another type counts as uninitialized. */
static void
mark_leftovers(MemObject *root, const Snapshot *contents, TypedRange old, gboolean may_change)
{
    uint64_t item = MAX(dtype_info(contents->dtype)->size, 1) * (contents->has_padding ? 4 : 1);
    old.start = MIN(old.end, old.start + (item - (old.start - contents->offset) % item) % item);
    uint64_t size = old.end - old.start;
    Snapshot part = *contents;
    part.data += old.start - contents->offset;
    part.offset = old.start;
    part.size = size;
    /* A buffer that is only read as another type, with no refill, is reinterpreted on purpose. */
    gboolean is_reused = may_change || !uninit_covers(&root->stale, old.start, size);
    if (!is_reused || uninit_count(&root->uninit, &part).nonfinite == 0)
        return;
    uninit_copy(&root->uninit, root->size, old.start, &root->stale, old.start, size);
    uninit_update(&root->uninit, &part, &part);
    g_atomic_int_set(&root->is_written, root->uninit.count == 0);
}

void
buffer_note_use(MemObject *buffer, const Snapshot *contents, gboolean may_change)
{
    MemObject *root = buffer_root(buffer);
    TypedRange use = {buffer->offset, buffer->offset + buffer->size,
                      contents->dtype == TSP_C64    ? TSP_F32
                      : contents->dtype == TSP_C128 ? TSP_F64
                                                    : contents->dtype};
    root->uses = root->uses ?: g_array_new(FALSE, FALSE, sizeof use);
    for (guint i = root->uses->len; i-- > 0;) {
        TypedRange old = g_array_index(root->uses, TypedRange, i);
        TypedRange shared = {MAX(old.start, use.start), MIN(old.end, use.end)};
        if (shared.start >= shared.end)
            continue;
        if (old.dtype != use.dtype && contents->data != NULL)
            mark_leftovers(root, contents, shared, may_change);
        g_array_remove_index_fast(root->uses, i);
        if (old.start < use.start)
            g_array_append_vals(root->uses, &(TypedRange){old.start, use.start, old.dtype}, 1);
        if (old.end > use.end)
            g_array_append_vals(root->uses, &(TypedRange){use.end, old.end, old.dtype}, 1);
    }
    if (use.dtype != TSP_OPAQUE && use.dtype != TSP_U8 && use.dtype != TSP_I8)
        g_array_append_val(root->uses, use);
    uninit_mark(&root->stale, root->size, buffer->offset, buffer->size);
}

static void
report(const MemObject *buffer, TspMemoryAction action)
{
    commands_report();
    TspMemory memory = {action, buffer->device, buffer->kind, .memory_id = buffer->number,
                        .bytes = buffer->size};
    tsp_memory(&memory);
}

static void
add(MemObject *buffer)
{
    layer_insert(buffers, buffer->handle, g_atomic_rc_box_dup(sizeof *buffer, buffer));
}

static void *
allocated(void *handle, cl_context context, const char *kind, cl_mem_flags flags, size_t size)
{
    static uint64_t count;
    if (handle == NULL)
        return NULL;
    MemObject buffer = {handle,
                        flags,
                        kind,
                        context_device_name(context),
                        .number = __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED),
                        .size = size,
                        .users = 1,
                        .is_untracked = !g_str_equal(kind, BUFFER_GLOBAL)};
    /* Host memory that no kernel may read is only room for results. */
    gboolean is_filled =
        (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) && !(flags & CL_MEM_WRITE_ONLY);
    buffer.is_written = settings.times_only || is_filled;
    if (!buffer.is_written)
        buffer.uninit = uninit_new(size);
    add(&buffer);
    report(&buffer, TSP_MEMORY_ALLOCATE);
    return handle;
}

void
buffer_add_usm(void *address, cl_context context, cl_svm_mem_flags flags, size_t size)
{
    allocated(address, context, BUFFER_USM, flags, size);
}

void
buffer_release(void *handle)
{
    MemObject *freed = NULL;
    layer_lock();
    MemObject *buffer = g_hash_table_lookup(buffers, handle);
    for (; buffer != NULL && --buffer->users == 0; buffer = buffer->parent) {
        g_hash_table_steal(buffers, buffer->handle);
        g_clear_pointer(&freed, buffer_unref);
        freed = buffer;
    }
    layer_unlock();
    if (freed != NULL && freed->parent == NULL)
        report(freed, TSP_MEMORY_RELEASE);
    g_clear_pointer(&freed, buffer_unref);
}

static cl_mem
create(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *code)
{
    return allocated(next.clCreateBuffer(context, flags, size, host, code), context, BUFFER_GLOBAL,
                     flags, size);
}

static cl_mem
create_with_properties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                       size_t size, void *host, cl_int *code)
{
    cl_mem handle = next.clCreateBufferWithProperties(context, properties, flags, size, host, code);
    /* A property may import memory that others have written. */
    gboolean is_plain = properties == NULL || properties[0] == 0;
    return allocated(handle, context, BUFFER_GLOBAL, is_plain ? flags : flags | CL_MEM_USE_HOST_PTR,
                     size);
}

static cl_mem
create_part(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type, const void *info,
            cl_int *code)
{
    cl_mem handle = next.clCreateSubBuffer(whole, flags, type, info, code);
    MemObject *parent =
        handle != NULL && type == CL_BUFFER_CREATE_TYPE_REGION ? buffer_find(whole) : NULL;
    if (parent == NULL)
        return handle;
    const cl_buffer_region *region = info;
    layer_lock();
    parent->users++;
    layer_unlock();
    add(&(MemObject){handle, flags | parent->flags, BUFFER_GLOBAL, parent->device, parent,
                     parent->number, region->origin, region->size, .users = 1});
    return handle;
}

/* `base` is what it shares its memory with. */
static cl_mem
image_created(cl_mem handle, cl_context context, cl_mem_flags flags, cl_mem base)
{
    size_t size = 0;
    if (handle == NULL || base != NULL)
        return handle;
    next.clGetMemObjectInfo(handle, CL_MEM_SIZE, sizeof size, &size, NULL);
    return allocated(handle, context, BUFFER_IMAGE, flags, size);
}

static cl_mem
create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
             const cl_image_desc *layout, void *host, cl_int *code)
{
    cl_mem handle = next.clCreateImage(context, flags, format, layout, host, code);
    return image_created(handle, context, flags, handle != NULL ? layout->buffer : NULL);
}

static cl_mem
create_image_2d(cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width,
                size_t height, size_t pitch, void *host, cl_int *code)
{
    return image_created(
        next.clCreateImage2D(context, flags, format, width, height, pitch, host, code), context,
        flags, NULL);
}

static cl_int
retain(cl_mem handle)
{
    layer_lock();
    MemObject *buffer = g_hash_table_lookup(buffers, handle);
    if (buffer != NULL)
        buffer->users++;
    layer_unlock();
    return next.clRetainMemObject(handle);
}

/* Before the driver does, since another thread could get the same handle at once. */
static cl_int
release(cl_mem handle)
{
    buffer_release(handle);
    return next.clReleaseMemObject(handle);
}

static void *
allocate_svm(cl_context context, cl_svm_mem_flags flags, size_t size, unsigned alignment)
{
    return allocated(next.clSVMAlloc(context, flags, size, alignment), context, BUFFER_SVM, flags,
                     size);
}

static void
free_svm(cl_context context, void *address)
{
    buffer_release(address);
    next.clSVMFree(context, address);
}

static cl_int
free_svm_later(cl_command_queue queue, cl_uint count, void **addresses,
               void(CL_CALLBACK *own_free)(cl_command_queue, cl_uint, void **, void *), void *data,
               cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    for (cl_uint i = 0; own_free == NULL && addresses != NULL && i < count; i++)
        buffer_release(addresses[i]);
    return next.clEnqueueSVMFree(queue, count, addresses, own_free, data, wait_count, waits, event);
}

void
buffers_hook(cl_icd_dispatch *hooks)
{
    buffers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)buffer_unref);
    HOOK(hooks, clCreateBuffer, create);
    HOOK(hooks, clCreateBufferWithProperties, create_with_properties);
    HOOK(hooks, clCreateSubBuffer, create_part);
    HOOK(hooks, clCreateImage, create_image);
    HOOK(hooks, clCreateImage2D, create_image_2d);
    HOOK(hooks, clRetainMemObject, retain);
    HOOK(hooks, clReleaseMemObject, release);
    HOOK(hooks, clSVMAlloc, allocate_svm);
    HOOK(hooks, clSVMFree, free_svm);
    HOOK(hooks, clEnqueueSVMFree, free_svm_later);
}
