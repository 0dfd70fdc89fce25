#include "attach/opencl/chain.h"

static void
extend(Chain *chain, cl_event event)
{
    if (*chain->last != NULL)
        *chain->earlier = g_slist_prepend(*chain->earlier, *chain->last);
    *chain->last = event;
    chain->waits = chain->last;
    chain->count = 1;
}

static gboolean
read_buffer(Chain *chain, cl_mem buffer, size_t size, void *to)
{
    cl_event event = NULL;
    if (next.clEnqueueReadBuffer(chain->queue, buffer, CL_FALSE, 0, size, to, chain->count,
                                 chain->waits, &event) != CL_SUCCESS)
        return FALSE;
    extend(chain, event);
    return TRUE;
}

typedef cl_int (*Memcpy)(cl_command_queue, cl_bool, void *, const void *, size_t, cl_uint,
                         const cl_event *, cl_event *);

static Memcpy
find_usm_memcpy(cl_command_queue queue)
{
    cl_device_id device = NULL;
    cl_platform_id platform = NULL;
    next.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    next.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    return next.clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueMemcpyINTEL");
}

static gboolean
read_address(Chain *chain, const MemObject *buffer, void *to)
{
    Memcpy copy = g_str_equal(buffer->kind, BUFFER_SVM) ? next.clEnqueueSVMMemcpy
                                                        : find_usm_memcpy(chain->queue);
    cl_event event = NULL;
    if (copy == NULL || copy(chain->queue, CL_FALSE, to, buffer->handle, buffer->size, chain->count,
                             chain->waits, &event) != CL_SUCCESS)
        return FALSE;
    extend(chain, event);
    return TRUE;
}

/* The host may not read some buffers and images, but it may copy them. */
static gboolean
read_copy(Chain *chain, const MemObject *buffer, void *to)
{
    cl_context context = NULL;
    cl_event event = NULL;
    next.clGetMemObjectInfo(buffer->handle, CL_MEM_CONTEXT, sizeof context, &context, NULL);
    cl_mem copy = next.clCreateBuffer(context, CL_MEM_READ_WRITE, buffer->size, NULL, NULL);
    if (copy == NULL)
        return FALSE;
    cl_int code = buffer_is_image(buffer)
                      ? next.clEnqueueCopyImageToBuffer(chain->queue, buffer->handle, copy,
                                                        (const size_t[3]){0}, buffer->pixels.region,
                                                        0, chain->count, chain->waits, &event)
                      : next.clEnqueueCopyBuffer(chain->queue, buffer->handle, copy, 0, 0,
                                                 buffer->size, chain->count, chain->waits, &event);
    if (code == CL_SUCCESS)
        extend(chain, event);
    gboolean is_read = code == CL_SUCCESS && read_buffer(chain, copy, buffer->size, to);
    next.clReleaseMemObject(copy);
    return is_read;
}

gboolean
chain_read(Chain *chain, const MemObject *buffer, void *to)
{
    if (buffer_has_address(buffer))
        return read_address(chain, buffer, to);
    if (buffer_is_image(buffer) ||
        (buffer->flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)))
        return read_copy(chain, buffer, to);
    return read_buffer(chain, buffer->handle, buffer->size, to);
}
