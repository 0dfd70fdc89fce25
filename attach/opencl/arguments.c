#include "attach/opencl/arguments.h"

/* Takes `whole`. */
static MemObject *
part_of(MemObject *whole, void *handle, uint64_t offset, uint64_t size)
{
    MemObject part = {handle, whole->flags,  whole->kind, whole->device,
                      whole,  whole->number, offset,      size};
    return g_atomic_rc_box_dup(sizeof part, &part);
}

/* Other types of channel cannot hold a NaN, and are taken as bytes. */
static TspDtype
channel_dtype(cl_channel_type type)
{
    switch (type) {
    case CL_FLOAT:
        return TSP_F32;
    case CL_HALF_FLOAT:
        return TSP_F16;
    case CL_SIGNED_INT32:
        return TSP_I32;
    case CL_UNSIGNED_INT32:
        return TSP_U32;
    case CL_SIGNED_INT16:
    case CL_SNORM_INT16:
        return TSP_I16;
    case CL_UNSIGNED_INT16:
    case CL_UNORM_INT16:
        return TSP_U16;
    case CL_SIGNED_INT8:
    case CL_SNORM_INT8:
        return TSP_I8;
    default:
        return TSP_U8;
    }
}

static size_t
image_number(cl_mem image, cl_image_info key)
{
    size_t number = 0;
    next.clGetImageInfo(image, key, sizeof number, &number, NULL);
    return number;
}

/* Returns the size of its pixels with no padding, or 0 for what is no image. */
static uint64_t
measure_image(cl_mem image, Pixels *pixels)
{
    cl_image_format format = {0};
    if (next.clGetImageInfo(image, CL_IMAGE_FORMAT, sizeof format, &format, NULL) != CL_SUCCESS)
        return 0;
    size_t height = image_number(image, CL_IMAGE_HEIGHT);
    size_t layers = MAX(image_number(image, CL_IMAGE_ARRAY_SIZE), 1);
    *pixels = (Pixels){channel_dtype(format.image_channel_data_type),
                       {image_number(image, CL_IMAGE_WIDTH), height ?: layers,
                        height == 0 ? 1 : MAX(image_number(image, CL_IMAGE_DEPTH), layers)}};
    return image_number(image, CL_IMAGE_ELEMENT_SIZE) * pixels->region[0] * pixels->region[1] *
           pixels->region[2];
}

/* Its release is not seen, so it lasts for one launch. */
static MemObject *
adopt(cl_mem handle, const char *kind, uint64_t size)
{
    MemObject buffer = {handle, .kind = kind, .size = size, .uninit = uninit_new(size),
                        .is_untracked = TRUE};
    next.clGetMemObjectInfo(handle, CL_MEM_FLAGS, sizeof buffer.flags, &buffer.flags, NULL);
    return g_atomic_rc_box_dup(sizeof buffer, &buffer);
}

MemObject *
argument_from_handle(cl_mem handle, gboolean is_certain)
{
    MemObject *buffer = buffer_find(handle);
    if (buffer != NULL)
        return buffer;
    MemObject *image = buffer_find_kind(handle, BUFFER_IMAGE);
    if (image == NULL && !is_certain)
        return NULL;

    cl_mem_object_type type = 0;
    size_t size = 0;
    next.clGetMemObjectInfo(handle, CL_MEM_TYPE, sizeof type, &type, NULL);
    next.clGetMemObjectInfo(handle, CL_MEM_SIZE, sizeof size, &size, NULL);
    if (image == NULL && type == CL_MEM_OBJECT_BUFFER)
        return size > 0 ? adopt(handle, BUFFER_GLOBAL, size) : NULL;

    Pixels pixels = {0};
    size = measure_image(handle, &pixels);
    if (image != NULL && (size == 0 || size > image->size))
        g_clear_pointer(&image, buffer_unref);
    if (size == 0)
        return NULL;
    buffer = part_of(image ?: adopt(handle, BUFFER_IMAGE, size), handle, 0, size);
    buffer->pixels = pixels;
    return buffer;
}

MemObject *
argument_from_address(void *address)
{
    MemObject *whole = buffer_find_around(address);
    uint64_t offset = whole != NULL ? (uintptr_t)address - (uintptr_t)whole->handle : 0;
    return whole != NULL ? part_of(whole, address, offset, whole->size - offset) : NULL;
}
